"""The resident memory of one `Solver` over many texts, each with new numbers and a word that it has never seen."""

import argparse
import random
import re
import resource
import string
from pathlib import Path

from esib_fast import Solver
from esib_fast.english.generated import generated_problems


def _resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--texts", type=int, default=60_000)
    options = parser.parse_args()
    solver, rng = Solver.from_pretrained(options.model, "cpu"), random.Random(0)
    stories = [problem.text for problem in generated_problems(2000)]

    def new_text() -> str:
        story = re.sub(r"\d+", lambda _: str(rng.randint(2, 99_999)), rng.choice(stories))
        return f"{''.join(rng.choices(string.ascii_lowercase, k=7)).title()} asks: {story}"

    done = answered = 0
    for tenth in range(1, 11):
        while done < options.texts * tenth / 10:
            solutions = solver.solve([new_text() for _ in range(rng.randint(1, 32))])  # As a server's batches come.
            done, answered = done + len(solutions), answered + sum(not one.error for one in solutions)
        print(f"{done:>8,} texts{answered:>8,} answered{_resident_mb():7.1f} MB", flush=True)


if __name__ == "__main__":
    main()
