"""Charts, each an SVG image in a `data:` address."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogFormatter, MaxNLocator, PercentFormatter

from esib_fast.report.series import Bar, Points

COLOURS = (
    *("#2f6db5", "#e8820c", "#2a9d58", "#d43d51", "#8c5fc0", "#17b0c4"),
    *("#8a5a3c", "#e377c2", "#a3a81b", "#1b2f5e", "#f2c21b", "#0b5d4b"),
)

GroupLines = list[tuple[int, Points]]
"""Lines of several runs, each with the number of its group."""
_StepLines = Mapping[str, Mapping[str, Points] | GroupLines]

_STYLE: Any = {
    "axes.edgecolor": "#9aa3ad",
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
    "svg.hashsalt": "esib_fast",  # The same run gives the same page.
    "text.parse_math": False,
    "text.usetex": False,
    "xtick.color": "#4b5560",
    "ytick.color": "#4b5560",
}
_FEW_POINTS = 30
_SMALL = 3.4, 2.2
_ROUND = [1, 2, 5, 10]


def _chart(draw: Callable[..., None]) -> Callable[..., str]:
    """Turns a function that draws on its first argument into one that returns the image."""

    def image(*arguments: Any, size: tuple[float, float] = (5, 3)) -> str:
        with matplotlib.rc_context(_STYLE):
            figure, file = Figure(size, layout="constrained"), io.BytesIO()
            draw(figure.add_subplot(), *arguments)
            figure.savefig(file, format="svg", metadata={"Date": None})
        return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"

    return image


def _marker(points: Points) -> str:
    return "o" if len(points) < _FEW_POINTS else ""


def _lines(axes: Any, lines: Mapping[str, Points], suffix: str = "", **style: Any) -> None:
    axes.set_prop_cycle(None)
    for name, points in lines.items():
        axes.plot(*zip(*points, strict=True), _marker(points) + "-", label=name + suffix, **style)


def _counted(axes: Any, label: str) -> None:
    axes.set_xlabel(label)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=_ROUND, integer=True, min_n_ticks=1))


def _group_lines(axes: Any, lines: GroupLines) -> None:
    """The page has their legend. Groups beyond the last colour are dashed."""
    is_crowded = len(lines) > len({group for group, _ in lines})
    style = {"linewidth": 1.1, "markersize": 3, "alpha": 0.7} if is_crowded else {}
    for group, points in lines:
        form = _marker(points) + ("-" if group < len(COLOURS) else "--")
        axes.plot(*zip(*points, strict=True), form, color=COLOURS[group % len(COLOURS)], **style)


@_chart
def _over_steps(axes: Any, lines: Mapping[str, Points] | GroupLines) -> None:
    """The scale is logarithmic if the values span more than two powers of ten."""
    if isinstance(lines, list):
        _group_lines(axes, lines)
    else:
        _lines(axes, lines)
        if any(lines):  # A measure of the whole run has no owner to name.
            axes.legend()
    low, high = axes.dataLim.intervaly
    if 0 < 100 * low < high:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}")
        axes.yaxis.set_minor_formatter(LogFormatter(labelOnlyBase=True))
    else:
        axes.ticklabel_format(axis="y", useOffset=False)
    _counted(axes, "step")


def training(terms: _StepLines, measures: _StepLines) -> dict[str, Any]:
    """The loss, and a small chart for each of its terms and each other measure."""
    return {
        "loss": "loss" in terms and _over_steps(terms["loss"]),
        "terms": {term: _over_steps(lines, size=_SMALL) for term, lines in terms.items() if term != "loss"},
        "measures": {title: _over_steps(lines, size=_SMALL) for title, lines in measures.items()},
    }


@_chart
def accuracies_of_runs(axes: Any, lines: GroupLines) -> None:
    _group_lines(axes, lines)
    _percentages(axes)
    _counted(axes, "epoch")


@_chart
def accuracy(axes: Any, answers: Mapping[str, Points], equations: Mapping[str, Points], saved: int | None) -> None:
    _lines(axes, answers, ", answers")
    _lines(axes, equations, ", equations", dashes=(3, 2), alpha=0.6)
    if saved is not None:
        axes.axvline(saved, color="#4b5560", linestyle=":", linewidth=1, label="saved model")
    _percentages(axes)
    _counted(axes, "epoch")
    axes.legend()


@_chart
def sizes(axes: Any, bars: Sequence[Bar]) -> None:
    shares = [bar.right / bar.problems for bar in bars]
    drawn = axes.bar([f"{bar.label}\n({bar.problems})" for bar in bars], shares, 0.7)
    axes.bar_label(drawn, [f"{share:.0%}" for share in shares], padding=2, fontsize=8)
    axes.set(xlabel="operations in the gold equations (problems)", ylim=(0, 1.08))
    spare = 0.6 + max(0, 4 - len(bars)) / 2
    axes.set_xlim(-spare, len(bars) - 1 + spare)
    _percentages(axes)


@_chart
def coverage(axes: Any, splits: Mapping[str, Points]) -> None:
    _lines(axes, splits)
    axes.set(xlabel="share of the problems answered", xlim=(0, 1.02))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _percentages(axes)
    axes.legend()


def _percentages(axes: Any) -> None:
    low, high = axes.get_ylim()
    low, high = max(min(low, high - 0.1), -0.01), min(max(high, 0.1), 1.08)
    axes.set_yticks([tick for tick in MaxNLocator(6, steps=_ROUND).tick_values(low, high) if 0 <= round(tick, 9) <= 1])
    axes.set_ylim(low, high)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
