"""Printing results."""

import json
import sys
from typing import Any


def print_json(record: Any, flush: bool = False) -> None:
    """One line. Characters are escaped only where standard output could not carry them."""
    print(json.dumps(record, ensure_ascii=not (sys.stdout.encoding or "").lower().startswith("utf")), flush=flush)
