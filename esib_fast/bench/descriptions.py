"""The benchmarks and their results in words. No torch."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Figures = Mapping[str, Any]


class Description(NamedTuple):
    methods: tuple[str, ...]
    """Of the models that it can time."""
    trains: bool
    work: str
    """A sentence, in which the figures of a result are filled in."""


_SEARCH = "{batch_size} at a time, with a beam of {beam_size}, in {precision}."
_STEP = "on batches of {batch_size}, in {precision}."
DESCRIPTIONS = {
    "tree-decode": Description(("esib",), False, f"The tree decoder alone writes expressions, {_SEARCH}"),
    "tree-latency": Description(("esib",), False, f"The tree decoder alone is called as by a service, {_SEARCH}"),
    "tree-train": Description(("esib",), True, f"The tree decoder alone runs forward and backward {_STEP}"),
    "esib-step": Description(("esib",), True, f"ESIB takes whole training steps, encoder and AdamW included, {_STEP}"),
    "solve": Description(("esib", "ept"), False, f"The solver turns raw texts into answers, {_SEARCH}"),
    "ept-decode": Description(("ept",), False, f"The pointer decoder alone writes systems of equations, {_SEARCH}"),
    "ept-step": Description(("ept",), True, f"EPT takes whole training steps, encoder and LAMB included, {_STEP}"),
}
_VARIANTS = {
    "whole_beam": "the whole beam",
    "four_passes": "four passes",
    "eager": "no replay",
    "float32": "float32",
    "int8": "int8",
}
_RATIOS = (
    "A ratio is the baseline's time over ours, for the same weights and the same results. These baselines already "
    "work on whole batches. MWPToolkit's tree decoder takes one problem or one node at a time, so the manual's "
    "ratios against it are several times as large."
)
_WIDTH, _INDENT = 100, 14


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _duration(seconds: float) -> str:
    unit, size = ("hours", 3600) if seconds >= 7200 else ("minutes", 60) if seconds >= 120 else ("seconds", 1)
    return f"{seconds / size:,.{0 if seconds >= 10 * size else 1}f} {unit}"


def _rows(result: Figures) -> list[tuple[str, str, str, str]]:
    def row(title: str, key: str, baseline: str) -> tuple[str, str, str, str]:
        # Our float32 has no ratio to a baseline in another precision, which the processor may only emulate.
        seconds, has_ratio = result[f"{key}_s"], "baseline" in result and key != "float32"
        ratio = f"{_number(result['baseline_s'] / seconds)}x" if has_ratio else ""
        return title, _number(result["problems"] / seconds), ratio, baseline

    rows = [row(result["name"], "ours", result.get("baseline", "none for this model"))]
    return rows + [row(f"  with {title}", key, "") for key, title in _VARIANTS.items() if key in result]


def _sentence(result: Figures, has_latency: bool) -> str:
    parts = [DESCRIPTIONS[result["name"]].work.format_map(result)]
    if has_latency and "calls" in result:
        median, slow = (_number(result[f"latency_{key}_ms"]) for key in ("median", "p99"))
        parts.append(f"Of {result['calls']} calls, the median takes {median} ms and the 99th percentile {slow} ms.")
    if "baseline" in result and result["precision"].endswith("products"):
        parts.append("The baseline's products are in float32.")
    if result.get("replayed_share"):
        parts.append(f"{result['replayed_share']:.0%} of ours are replayed.")
    if changed := result.get("changed_settings"):
        settings = ", ".join(f"{key}={value}".lower() for key, value in changed.items())
        parts.append(f"The baseline needs {settings}, so both sides have that; `bench RECIPE` changes nothing.")
    for key, lower in ("int8", "int8"), ("float32", result["precision"]):
        if f"{key}_changed" in result:
            parts.append(f"{lower} changes {result[f'{key}_changed']} of the {result['problems']} results.")
    name = result["name"].ljust(_INDENT)
    return textwrap.fill(" ".join(parts), _WIDTH, initial_indent=name, subsequent_indent=" " * _INDENT)


def describe_results(results: Sequence[Figures], whole: Figures, model: str) -> str:
    """A table, and a sentence on each of its benchmarks. `whole` has what they share, and `model` what was timed."""
    rows = [("Benchmark", "Problems a second", "Ratio", "Baseline"), *(row for one in results for row in _rows(one))]
    width = max(len(row[0]) for row in rows)
    table = "\n".join(f"{name:<{width}}{rate:>19}{ratio:>8}  {other}".rstrip() for name, rate, ratio, other in rows)
    sentences = "\n".join(_sentence(one, len(results) == 1 or one["batch_size"] < one["problems"]) for one in results)
    setting = f"Timed on {whole['hardware']}, with {model}."
    if "weights_accuracy" in whole:
        setting += f" It answers {whole['weights_accuracy']:.0%} of the timed problems rightly."
    notes = [setting, _RATIOS] if any("baseline" in one for one in results) else [setting]
    return "\n\n".join([table, sentences, *(textwrap.fill(note, _WIDTH) for note in notes)])


def describe_estimate(run: Figures) -> str:
    replay = f", {run['replayed_share']:.0%} replayed" if run["replayed_share"] else ""
    memory = "the GPU's memory" if run["device"].startswith("cuda") else "memory"
    step = f"{_number(1e3 * run['step_seconds'])} ms, or {_number(run['problems_per_s'])} problems a second"
    parts = ("start", "training", "saving", "scoring")
    return "\n".join(
        [
            f"{run['name']} would take about {_duration(run['run_seconds'])} and {_number(run['peak_mb'])} MB of "
            f"{memory} on {run['hardware']}.\n",
            f"A step    {step} (batches of {run['batch_size']}, {run['precision']}{replay})",
            f"The run   {run['steps']:,} steps, to epoch {run['epochs']}",
            *(f"  {part:<10}{_duration(run[f'{part}_seconds'])}" for part in parts),
            f"\nThis is an estimate from {run['timed_steps']} steps of the training loop, on short and long batches. "
            "Allow for a fifth more.",
        ]
    )
