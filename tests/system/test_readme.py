"""The README's commands work as written, and the manual's links lead somewhere."""

import re

import numpy as np
import pytest
from PIL import Image

from harness import BUILD, ROOT

README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def stated(pattern):
    """The numbers that the README gives where it reads like `pattern`."""
    found = re.search(pattern, " ".join(README.split()))
    return tuple(float(number) for number in found.groups())


def stand_in_for_clone_and_build(folder):
    """Makes the repository `URL`, whose scripts/build only links to the build under test."""
    script = folder / "URL/scripts/build"
    script.parent.mkdir(parents=True)
    script.write_text(f"#!/bin/sh\nln -s '{BUILD}' build\n")
    script.chmod(0o755)
    return 'git() { [[ $1 == clone ]] && cp -r "$2" "$3"; }'


def test_the_commands_give_what_the_readme_says(sandbox):
    script = [
        stand_in_for_clone_and_build(sandbox.path),
        "unset SIGPIPE_RUNTIME_DIR",
        *re.findall(r"^```sh\n(.*?)^```", README, re.M | re.S),
        "wait $daemon",
    ]
    done = sandbox.run("bash", "-e", "-o", "pipefail", "-c", "\n".join(script), cwd=sandbox.path)
    results = sandbox.path / "sigpipe/demo"

    scan = np.asarray(Image.open(results / "scan.png"))
    assert scan.shape == (1025, 1000) and (scan.min(), scan.max()) == (0, 255)

    bins, level = stated(r"(\d+) bins, all near (\S+) dB")
    density = np.load(results / "psd.npy")
    assert density.shape == (1, bins)
    assert abs(density.mean() - level) < 0.05 and abs(density - level).max() < 0.6

    assert np.load(results / "out.npy", "r").shape == stated(r"has (\d+) lines of (\d+) bins")
    assert done.stdout.startswith("healthy\n")
    assert re.search(r"^  spectra +1000x1025 f32 ", done.stdout, re.M)


def test_the_scripts_that_the_readme_names_exist():
    scripts = set(re.findall(r"scripts/\w+", README))
    assert "scripts/test" in scripts and all((ROOT / script).is_file() for script in scripts)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
