"""Trains a solver on your own problems, then solves new ones.

    python examples/train_on_csv.py mine.csv run "Ada has 12 pears and gives 5 to Ben. How many pears are left?"

The file needs these two columns, and some hundreds of rows:

    text,equation
    "Sam has 3 boxes of 8 pens. How many pens is that?",3 * 8
"""

import argparse
import logging

from esib_fast import InputError, Solver, train

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("csv", help="the training problems")
parser.add_argument("folder", help="for the model; a run that is already there is continued")
parser.add_argument("texts", nargs="*", help="problems to solve with it")
parser.add_argument("--recipe", default="esib-quick", help="ept-quick for systems of equations, or a TOML file")
options = parser.parse_args()
logging.basicConfig(format="%(message)s")
logging.getLogger("esib_fast").setLevel(logging.INFO)

try:
    # A tenth of the problems is held out, to choose the epoch and to calibrate the confidence.
    results = train(options.recipe, options.folder, train=options.csv, settings={"valid_share": 0.1}, resume=True)
except InputError as error:
    parser.exit(2, f"error: {error}\n")

for record in results["left_out"]:
    print(f"Line {record['line']} was left out: {record['reason']}")
for network, scores in results["valid"].items():
    print(f"{network} answers {scores['answer_accuracy']:.1%} of {scores['problems']} held-out problems")

for solution in Solver.from_pretrained(options.folder).solve(options.texts):
    answer = solution.error or f"{'; '.join(solution.equations)} gives {', '.join(map(str, solution.answers))}"
    print(f"{solution.text}\n    {answer}")
