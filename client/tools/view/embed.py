"""Writes the page's files as C, for page.h."""

from __future__ import annotations

import sys
from pathlib import Path

TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


def entry(path: Path) -> str:
    content = path.read_bytes()
    numbers = ",".join(map(str, content))
    array = f"(const unsigned char[]){{{numbers}}}"
    return f'    {{"{path.name}", "{TYPES[path.suffix]}", {array}, {len(content)}}},\n'


output, *sources = map(Path, sys.argv[1:])
output.write_text(
    '#include "client/tools/view/page.h"\n\n'
    f"const struct page_file page_files[] = {{\n{''.join(map(entry, sources))}    {{0}},\n}};\n"
)
