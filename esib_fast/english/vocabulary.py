"""The package's own problems that stand for plain English words."""

from pathlib import Path

_TOPICS = "measures", "products", "questions", "roles", "shares", "steps", "sums"
_NAMES = "worksheets", "twists", *(f"train/{topic}" for topic in _TOPICS)

PLAIN_FILES = [Path(__file__).with_name("written") / f"{name}.tsv" for name in _NAMES]
"""The other topics have foreign words, misspellings and names in lower case."""
