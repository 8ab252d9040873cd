"""Charts, each an SVG image in a `data:` address."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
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
_ROUND = [1, 2, 5, 10]


def _chart(width: float, height: float) -> Callable[[Callable[..., None]], Callable[..., str]]:
    """Turns a function that draws on its first argument into one that returns the image."""

    def decorate(draw: Callable[..., None]) -> Callable[..., str]:
        @wraps(draw)
        def image(*arguments: Any) -> str:
            with matplotlib.rc_context(_STYLE):
                figure, file = Figure((width, height), layout="constrained"), io.BytesIO()
                draw(figure.add_subplot(), *arguments)
                figure.savefig(file, format="svg", metadata={"Date": None})
            return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"

        return image

    return decorate


def _lines(axes: Any, lines: Mapping[str, Points], suffix: str = "", **style: Any) -> None:
    axes.set_prop_cycle(None)
    for name, points in lines.items():
        axes.plot(*zip(*points, strict=True), "o" * (len(points) < _FEW_POINTS) + "-", label=name + suffix, **style)


def _counted(axes: Any, label: str) -> None:
    axes.set_xlabel(label)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=_ROUND, integer=True, min_n_ticks=1))


def _loss(axes: Any, lines: Mapping[str, Points]) -> None:
    _lines(axes, lines)
    values = [value for points in lines.values() for _, value in points]
    if 0 < 100 * min(values) < max(values):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}")
        axes.yaxis.set_minor_formatter(LogFormatter(labelOnlyBase=True))
    _counted(axes, "step")
    axes.legend()


loss, loss_term = _chart(5, 3)(_loss), _chart(3.4, 2.2)(_loss)


@_chart(5, 3)
def accuracy(axes: Any, answers: Mapping[str, Points], equations: Mapping[str, Points], saved: int | None) -> None:
    _lines(axes, answers, ", answers")
    _lines(axes, equations, ", equations", dashes=(3, 2), alpha=0.6)
    if saved is not None:
        axes.axvline(saved, color="#4b5560", linestyle=":", linewidth=1, label="saved model")
    _percentages(axes)
    _counted(axes, "epoch")
    axes.legend()


@_chart(5, 3)
def sizes(axes: Any, bars: Sequence[Bar]) -> None:
    shares = [bar.right / bar.problems for bar in bars]
    drawn = axes.bar([f"{bar.label}\n({bar.problems})" for bar in bars], shares, 0.7)
    axes.bar_label(drawn, [f"{share:.0%}" for share in shares], padding=2, fontsize=8)
    axes.set(xlabel="operations in the gold equations (problems)", ylim=(0, 1.08))
    spare = 0.6 + max(0, 4 - len(bars)) / 2
    axes.set_xlim(-spare, len(bars) - 1 + spare)
    _percentages(axes)


@_chart(5, 3)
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
