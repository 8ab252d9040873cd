"""What the check of units makes of the gold equations of training problems. It should leave them alone.

python benchmarks/run.py studies.units DATA_SET...
"""

import argparse
from collections import Counter

from esib_fast.algebra import bind_slots
from esib_fast.data import Problem, load_dataset
from esib_fast.english.units.check import with_units
from esib_fast.prediction import Prediction


def verdict(problem: Problem) -> str:
    gold = Prediction(bind_slots(problem.equations, problem.values), 0.0)
    ((found,),) = with_units(problem, [[gold]])
    return "left alone" if found is gold else "refused" if found.fault else "doubted" if found.doubt else "changed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="+", metavar="DATA_SET", help="a data set's name or folder")
    for name in parser.parse_args().names:
        counts = Counter(verdict(one) for one in load_dataset(name).train if one.equations and not one.error)
        print(f"{name}: {', '.join(f'{count:,} {kind}' for kind, count in counts.most_common())}")


if __name__ == "__main__":
    main()
