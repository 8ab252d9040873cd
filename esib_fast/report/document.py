"""Fills a page's template and writes the file. The templates escape every value, and a page runs no script."""

from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import jinja2

from esib_fast.data.augment.perturbations import NO_QUESTION
from esib_fast.data.characters import HAN_CHARACTER
from esib_fast.errors import InputError
from esib_fast.evaluation.robustness import wilson
from esib_fast.prediction.calibration import SURE
from esib_fast.report.charts import COLOURS
from esib_fast.report.mistakes import failing, own_values
from esib_fast.saved.files import write_text, writing
from esib_fast.saved.run import REPORT_MARK


def _numbers(values: list[Any]) -> str:
    return ", ".join(f"{value:.10g}" if isinstance(value, float) else str(value) for value in values)


def fill(template: str, /, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("esib_fast", "report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "percent": lambda share: "–" if share is None else f"{share:.1%}",
        "points": lambda share: f"{100 * share:+z.1f}",
        "count": "{:,}".format,
        "duration": lambda seconds: timedelta(seconds=round(seconds)),
        "numbers": _numbers,
        "setting": lambda value: str(value).lower() if isinstance(value, bool) else value,
        "failing": failing,
        "own_values": own_values,
    }
    environment.globals |= {
        "colours": COLOURS,
        "no_question": NO_QUESTION,
        "sure": f"{SURE:.0%}",
        "wilson": lambda share, problems: wilson(round(share * problems), problems),
    }
    environment.tests["chinese"] = HAN_CHARACTER.search  # A browser picks their shapes by language.
    return environment.get_template(template).render(**values)


def write_page(out: Path, render: Callable[[], str]) -> None:
    """Replaces an earlier report, and no other file. If it fails, the earlier one stays."""
    with writing(out):
        if out.is_file() and out.stat().st_size:
            with out.open("rb") as file:
                if REPORT_MARK not in file.read(1000):
                    raise InputError(f"{out} exists and is not a report; choose another file with --out")
    page = render()
    with writing(out):
        if out.exists() and not out.is_file():  # A pipe or a device is written to, and never replaced.
            out.write_text(page, encoding="utf-8", errors="backslashreplace")
        else:
            write_text(out.resolve() if out.is_symlink() else out, page)
