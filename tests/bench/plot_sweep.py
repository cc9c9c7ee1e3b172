#!/usr/bin/env python3
"""Draws latency against offered load, from what `sigpiped-ctl bench --json sweep` printed."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from PIL import Image

COLORS = 32  # of the PNG's palette


def draw(report: Path, picture: Path) -> None:
    content = json.loads(report.read_text())
    points = [result for result in content["results"] if result["name"].startswith("sweep-")]
    if not points:
        raise SystemExit(f"{report} has no sweep; make it with `sigpiped-ctl bench --json sweep`")
    offered = [point["offered_per_s"] for point in points]
    rate_limit = 100 * offered[0] / int(points[0]["name"].split("-")[1])
    on_gpu = content["hardware"]["engine"] == "cuda"

    figure = Figure(figsize=(6.4, 3.4), dpi=110, layout="constrained")
    axes = figure.subplots()
    axes.plot(offered, [point["p99_us"] for point in points], "s-", color="C1", label="p99")
    axes.plot(offered, [point["p50_us"] for point in points], "o-", color="C0", label="p50")
    bare = "one copy to the GPU" if on_gpu else "the transforms alone"
    axes.axhline(points[0]["limit"], color="gray", linestyle="--", label=bare)
    axes.axvline(rate_limit, color="gray", linestyle=":", label="the limit on the rate")
    axes.set(xlabel="offered load, reference frames/s", ylabel="commit to wake-up, µs")
    axes.set(yscale="log", xlim=(0, 1.03 * rate_limit), title=content["hardware"]["device"])
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left", ncols=2)
    figure.savefig(picture)
    Image.open(picture).convert("RGB").quantize(COLORS).save(picture, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path, help="the benchmark's JSON")
    parser.add_argument("picture", type=Path, help="the PNG to write")
    options = parser.parse_args()
    draw(options.report, options.picture)


if __name__ == "__main__":
    main()
