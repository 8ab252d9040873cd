"""How many problems of public data sets seem to ask for no number, as they are and with their question cut off.

python benchmarks/run.py studies.refusals DATA_SET...
"""

import argparse
import re

from esib_fast.data import load_dataset, make_problem
from esib_fast.solving.questions import asks_nothing

_STORY = re.compile(r"([^?？]*(?:\. |[，。．；]))[^?？.，。．；]+[?？]\s*")
"""A text whose only question mark ends its last sentence or, in Chinese, its last clause."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="+", metavar="DATA_SET", help="a data set's name or folder")
    for name in parser.parse_args().names:
        splits = load_dataset(name)
        problems = [one for one in (*splits.train, *splits.valid, *splits.test) if one.quantities]
        refused = list(filter(asks_nothing, problems))
        scored = sum(asks_nothing(one) for one in splits.test if one.quantities and (one.answers or one.equations))
        matches = filter(None, (_STORY.fullmatch(one.text) for one in problems))
        stories = [make_problem(match[1].rstrip("，；")) for match in matches]
        print(
            f"{name}: {len(refused):,} of {len(problems):,} are refused, {scored} of them among the "
            f"{len(splits.test):,} test problems and with a gold answer; without their question, "
            f"{sum(map(asks_nothing, stories)) / max(len(stories), 1):.1%} of {len(stories):,}"
        )


if __name__ == "__main__":
    main()
