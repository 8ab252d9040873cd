from pathlib import Path

from msgspec.structs import replace

from esib_fast.evaluation.records import Perturbed
from esib_fast.experiments.grids import Row
from esib_fast.experiments.table import Outcome, Summary, describe, perturbed_columns, summarise
from esib_fast.saved.results import read_results

RELEASED = Path(__file__).parents[1] / "saved" / "2fa7a71" / "esib"


def table(results):
    rows = summarise([(Row("base", {}, "base"), [Outcome.of(RELEASED, "all", 0, results, "test", True)])])
    return describe(Summary("esib-quick", {}, "test", ["all"], [0], rows, []))


def test_a_run_of_an_earlier_release_is_named_and_calls_nothing_unseen():
    old = read_results(RELEASED)
    new = replace(old, test={network: replace(own, absolute_accuracy=0.125) for network, own in old.test.items()})
    words = "Unseen", "Absolute", "12.5", "An earlier release judged runs of base"
    assert [word in table(old) for word in words] == [False, False, False, True]
    assert [word in table(new) for word in words] == [True, True, True, False]


def test_perturbations_have_a_table_of_their_own():
    def row(name, *rights, trained_with=False):
        runs = []
        for seed, right in enumerate(rights):
            counts = {"problems": 50, "gained": 2, "lost": 42 - right, "trained_with": trained_with}
            perturbed = {"names": Perturbed(answer_accuracy=right / 50, **counts), "reorder": Perturbed(problems=0)}
            runs.append(Outcome("", "all", seed, 0, 100, None, {"answer_accuracy": 0.8}).with_perturbed(perturbed))
        return Row(name, {}, name), runs

    rows = summarise([row("base", 20, 22), row("augmented", 30, 32, trained_with=True), row("once", 25)])
    assert [list(line) for line in zip(*perturbed_columns(rows).values(), strict=True)] == [
        ["base", "Problems", "50", "0"],
        ["", "Answer", "42.0 ± 25.4", ""],
        ["", "Change", "-38.0 ± 25.4", ""],
        ["augmented", "Answer", "62.0 ± 25.4 †", ""],
        ["", "Change", "-18.0 ± 25.4", ""],
        ["", "Difference", "+20.0 ± 0.0", ""],
        ["once", "Answer", "50.0 [36.6, 63.4]", ""],
        ["", "Change", "-30.0 [-44.2, -13.5]", ""],
        ["", "Difference", "+10.0", ""],
    ]
