#!/usr/bin/env python3
"""Usage: flatten.py ROOT SOURCE OUTPUT DEPFILE

Writes SOURCE as the C string `kernel_source`, with the project's headers in their places and
without the C library's, so that the engine can compile it wherever it is installed.
"""

import re
import sys
from pathlib import Path


def flatten(root: Path, path: Path, seen: "list[Path]") -> str:
    seen.append(path)
    lines = [f'#line 1 "{path.relative_to(root)}"']
    for number, line in enumerate(path.read_text().splitlines(), 1):
        header = re.match(r'#include "(.+)"', line)
        if header and root / header[1] not in seen:
            lines.append(flatten(root, root / header[1], seen))
            lines.append(f'#line {number + 1} "{path.relative_to(root)}"')
        else:
            lines.append("" if re.match("#include|#pragma once", line) else line)
    return "\n".join(lines)


def main() -> None:
    root, source = (Path(name).resolve() for name in sys.argv[1:3])
    output, depfile = sys.argv[3:]
    seen: list[Path] = []
    codes = ",".join(map(str, flatten(root, source, seen).encode("ascii")))
    Path(output).write_text(f"const char kernel_source[] = {{{codes},10,0}};\n")
    needs = " ".join(str(path).replace(" ", "\\ ") for path in seen)
    Path(depfile).write_text(f"{output}: {needs}\n")


if __name__ == "__main__":
    main()
