"""How many of a file's equations give their answer, and with which numbers beside those of the text."""

import argparse
import json

from esib_fast.algebra import Number, bind_slots, gold_agrees, system_nodes
from esib_fast.data import read_problems

ALLOWED = {"no_constants": set(), "up_to_12": set(range(13)), "also_24_60_100": {*range(13), 24, 60, 100}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    problems = read_problems(parser.parse_args().file)
    constants = [
        {node.value for node in system_nodes(bind_slots(one.equations, one.values)) if isinstance(node, Number)}
        for one in problems
        if one.equations and gold_agrees(one.equations, one.values, one.answers)
    ]
    counts = {name: sum(used <= allowed for used in constants) for name, allowed in ALLOWED.items()}
    print(json.dumps({"records": len(problems), "agree": len(constants), **counts}))
