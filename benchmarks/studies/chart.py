"""Draws the chart of docs/performance.md.

RESULTS has the JSON lines that `compare.py --json` and `studies.scaling --json` print.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

_OURS, _PLAIN, _MEMORY = "#1f6fb2", "#b5b5b5", "#d9822b"
_SIZES = {"batch": "problems", "beam": "beam width", "text": "times the usual text", "tree": "symbols"}


def ratios(axes: Axes, results: list[dict[str, Any]]) -> None:
    for shift, key, colour, label in (
        (-0.2, "ratio", _OURS, "esib_fast"),
        (0.2, "plain_ratio", _PLAIN, "plain batching"),
    ):
        values = [result.get(key, 1.0) for result in results]
        bars = axes.bar([i + shift for i in range(len(results))], values, 0.4, color=colour, label=label)
        axes.bar_label(bars, [f"{value:.0f}×" if value >= 10 else f"{value:.1f}×" for value in values])
    axes.set_xticks(range(len(results)), [result["name"] for result in results])
    axes.set(yscale="log", ylim=(0.7, 400), yticks=[1, 10, 100], title="Times as fast as the baseline")
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.legend(frameon=False)


def growth(axes: Axes, points: list[dict[str, Any]]) -> None:
    """Each line is relative to its first point."""
    sizes, (name, size) = [point["size"] for point in points], points[0]["axis"].split("/")
    lines = ("gflop", "arithmetic", _PLAIN, 4), ("seconds", "time", _OURS, 1.5), ("peak_mb", "memory", _MEMORY, 1.5)
    for key, label, colour, width in lines:
        axes.loglog(sizes, [point[key] / points[0][key] for point in points], color=colour, lw=width, label=label)
    axes.set(title=name, xlabel=_SIZES[size], ylim=(0.7, 2000), xticks=sizes, yticks=[1, 10, 100, 1000])
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_locator(NullLocator())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    records = [json.loads(line) for line in arguments.results.read_text(encoding="utf-8").splitlines()]
    curves: dict[str, list[dict[str, Any]]] = {}
    for point in (record for record in records if "axis" in record):
        curves.setdefault(point["axis"], []).append(point)

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    matplotlib.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    figure = Figure(figsize=(8, 9), layout="constrained")
    top, bottom = figure.subfigures(2, height_ratios=(1, 2.2))
    ratios(top.subplots(), [record for record in records if record.get("gflop") and "ratio" in record])
    bottom.suptitle("Growth from the smallest size")
    for axes, points in zip(bottom.subplots(3, 3).flat, curves.values(), strict=False):
        growth(axes, points)
    bottom.axes[0].legend(frameon=False)
    figure.savefig(arguments.out, metadata={"Date": None, "Creator": None} if arguments.out.suffix == ".svg" else None)
