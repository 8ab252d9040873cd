"""One job done two ways, and how both are timed."""

import platform
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch


@dataclass(frozen=True)
class Contest:
    """`judge` takes what the two sides returned and gives "agreement", a share, with any other figures.

    A baseline that takes minutes runs once: it is then a sum over hundreds of problems anyway.
    """

    ours: Callable[[], Any]
    baseline: Callable[[], Any]
    baseline_name: str
    judge: Callable[[Any, Any], dict[str, Any]]
    repeats: int = 7
    baseline_repeats: int = 3


def timed(job: Callable[[], Any], device: torch.device) -> tuple[float, Any]:
    def now() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter()

    start = now()
    result = job()
    return now() - start, result


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    return f"{names[0].partition(': ')[2] if names else platform.machine()}, {torch.get_num_threads()} threads"


def measure(contest: Contest, device: torch.device) -> dict[str, Any]:
    """Median seconds of each side, taken in turns so that a drifting machine slows both. A builder warms both up."""
    ours: list[float] = []
    theirs: list[float] = []
    for turn in range(contest.repeats):
        seconds, own = timed(contest.ours, device)
        ours.append(seconds)
        if turn * contest.baseline_repeats % contest.repeats < contest.baseline_repeats:
            seconds, other = timed(contest.baseline, device)
            theirs.append(seconds)
    return {
        "device": str(device),
        "baseline": contest.baseline_name,
        "baseline_s": statistics.median(theirs),
        "ours_s": statistics.median(ours),
        "ratio": statistics.median(theirs) / statistics.median(ours),
        **contest.judge(own, other),
        "ours_range_s": [min(ours), max(ours)],
        "baseline_range_s": [min(theirs), max(theirs)],
        "hardware": hardware(device),
        "torch": torch.__version__,
    }
