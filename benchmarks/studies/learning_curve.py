"""A chart of a run's validation accuracy against its processor hours, which are its training time times its threads.

python benchmarks/run.py studies.learning_curve RUN --out FILE.svg
"""

import argparse
import json
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from esib_fast.saved.run import MANIFEST, read_metrics


def curve(run: Path) -> list[tuple[float, float]]:
    """The hours and the first network's percentage at each validation."""
    (threads,) = {one["threads"] * one["processes"] for one in json.loads((run / MANIFEST).read_bytes())["machines"]}
    return [
        (record["seconds"] * threads / 3600, 100 * next(iter(record["valid"].values()))["answer_accuracy"])
        for record in read_metrics(run)
        if "valid" in record
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    points = curve(options.run)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "esib_fast", "font.size": 9}):
        figure = Figure((6, 3), layout="constrained")
        axes = figure.add_subplot(xlabel="processor hours", ylabel="validation accuracy, %", ymargin=0.12)
        axes.plot(*zip(*points, strict=True), "o-", markersize=4)
        for point in points:
            axes.annotate(f"{point[1]:.1f}", point, (0, 5), textcoords="offset points", ha="center", size=8)
        axes.set_xlim(left=0)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(options.out, metadata={"Date": None, "Creator": None})
