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
    machines = json.loads((run / MANIFEST).read_bytes())["machines"]
    points, hours, seconds = [], 0.0, 0.0
    for record in read_metrics(run):
        *_, machine = (one for one in machines if one["from_step"] < max(1, record["step"]))
        hours += (record["seconds"] - seconds) * machine["threads"] * machine["processes"] / 3600
        seconds = record["seconds"]
        if "valid" in record:
            points.append((hours, 100 * next(iter(record["valid"].values()))["answer_accuracy"]))
    return points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    if not (points := curve(options.run)):
        parser.error(f"{options.run} has no validation scores")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "esib_fast", "font.size": 9}):
        figure = Figure((6, 3), layout="constrained")
        axes = figure.add_subplot(xlabel="processor hours", ylabel="validation accuracy, %", ymargin=0.12)
        axes.plot(*zip(*points, strict=True), "o-", markersize=4)
        for point in points:
            axes.annotate(f"{point[1]:.1f}", point, (0, 5), textcoords="offset points", ha="center", size=8)
        axes.set_xlim(left=0)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(options.out, metadata={"Date": None, "Creator": None})
