"""Runs the steps of `gpu_check.py` against the clock, and saves what came of each as soon as it ends."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PASSED, FAILED, SKIPPED, NOT_RUN = "passed", "failed", "skipped", "not run"
PEER_MISSING = 3  # The exit status of compare.py.

_TAIL_LINES = 40
_SHOWN = re.compile(
    r"hardware|(cpu_)?accuracy|(sorted_)?ratio|agreement|ours_s|baseline_s|summary|problems_per_s.*|.*_(steps_per_s|busy_share)"
)


@dataclass(frozen=True)
class Step:
    """A command. It passes by exiting with 0, and the last JSON object that it prints is its figures.

    Attributes:
        lacks: what it needs and this machine does not have. It is then skipped.
        uses_peer: whether the exit status `PEER_MISSING` skips it too.
        limit: the seconds after which it counts as hanging, several times what a healthy step needs.
        is_further: whether it is left out unless asked for, so that the others fit the default time.
    """

    name: str
    purpose: str
    command: Sequence[Any]
    lacks: str | None = None
    uses_peer: bool = False
    limit: float = 420
    is_further: bool = False


class Journal:
    """The records in `out` stay if they have the same `header`, so that several calls fill one file."""

    def __init__(
        self, folder: Path, environment: dict[str, str], seconds: float, out: Path, header: dict[str, Any]
    ) -> None:
        self._folder, self._environment, self._deadline = folder, environment, time.monotonic() + seconds
        self._out, self._header = out, header
        self._earlier = _earlier_records(out, header)
        self.records: dict[str, dict[str, Any]] = {}

    def note(self, name: str, status: str, /, **details: Any) -> None:
        self.records[name] = {"status": status, **details}
        new = {key: own for key, own in self.records.items() if own["status"] != NOT_RUN or key not in self._earlier}
        partial = self._out.with_name(f"{self._out.name}.partial")
        partial.write_text(json.dumps({**self._header, "steps": self._earlier | new}, indent=2) + "\n", "utf-8")
        partial.replace(self._out)

    def run(self, step: Step) -> bool:
        """Whether it passed."""
        start = time.monotonic()
        left = self._deadline - start
        if step.lacks:
            self.note(step.name, SKIPPED, summary=f"needs {step.lacks}")
            return False
        if left <= 0:
            self.note(step.name, NOT_RUN, summary="no time was left")
            return False

        print(f"{step.name} ...", file=sys.stderr)
        code, out, errors = self._execute(step.command, min(step.limit, left))
        if code is None and left < step.limit:
            status, details = NOT_RUN, {"summary": "the time ran out before its end"}
        elif code is None:
            status, details = FAILED, {"summary": f"it had not ended after {step.limit:.0f} s"}
        else:
            details = _figures(out, errors)
            status = _status(step, code, details)
        if status != PASSED:
            details["output"] = out[-8000:] + errors[-8000:]
        self.note(step.name, status, **details | {"seconds": round(time.monotonic() - start, 1)})
        return status == PASSED

    def _execute(self, command: Sequence[Any], seconds: float) -> tuple[int | None, str, str]:
        """The exit status, or None if it had to be stopped, and what it wrote to standard output and error."""
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "errors": "replace"}
        with subprocess.Popen(
            list(map(str, command)), cwd=self._folder, env=self._environment, start_new_session=True, **pipes
        ) as process:
            try:
                out, errors = process.communicate(timeout=seconds)
            except (subprocess.TimeoutExpired, KeyboardInterrupt) as stop:
                os.killpg(process.pid, signal.SIGKILL)  # With its compilers and workers.
                if isinstance(stop, KeyboardInterrupt):
                    raise
                return None, *process.communicate()
        return process.returncode, out, errors

    def named(self, status: str) -> list[str]:
        return [name for name, record in self.records.items() if record["status"] == status]

    def tail(self, name: str) -> str:
        """The end of what a step that did not pass has printed."""
        return "\n".join(self.records[name]["output"].strip().splitlines()[-_TAIL_LINES:])

    def table(self) -> str:
        lines = []
        for name, record in self.records.items():
            cells = [
                f"{key} {value:.4g}" if isinstance(value, float) else str(value)[:100]
                for key, value in record.items()
                if _SHOWN.fullmatch(key) and value is not None
            ]
            lines.append(f"{name:<14}{record['status']:<9}{record.get('seconds', 0):>5.0f} s  {', '.join(cells)}")
        return "\n".join(lines)


def _earlier_records(out: Path, header: dict[str, Any]) -> dict[str, Any]:
    try:
        content = json.loads(out.read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):
        return {}
    return content["steps"] if isinstance(content, dict) and header.items() <= content.items() else {}


def _figures(out: str, errors: str) -> dict[str, Any]:
    """The last JSON object that was printed, or else the last line."""
    objects = [line for line in out.splitlines() if line.startswith('{"') and line.endswith("}")]
    if objects:
        return json.loads(objects[-1])
    return {"summary": (out.strip() or errors.strip()).split("\n")[-1]}


def _status(step: Step, code: int, figures: dict[str, Any]) -> str:
    if code == PEER_MISSING and step.uses_peer:
        return SKIPPED
    # A search, which counts its true differences, may also differ at a near-tie or at the length limit.
    least_agreement = 0.5 if "different" in figures else 0.99
    if code or figures.get("different") or figures.get("agreement", 1) < least_agreement:
        return FAILED
    every_test_was_skipped = re.match(r"\d+ skipped", figures.get("summary", ""))
    return SKIPPED if every_test_was_skipped else PASSED
