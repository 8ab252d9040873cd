import json
from pathlib import Path

from msgspec.structs import replace

from esib_fast.evaluation.records import Perturbed
from esib_fast.experiments.grids import Row
from esib_fast.experiments.table import Outcome, Summary, columns, describe, notes, perturbed_columns, summarise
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
            runs.append(
                Outcome("", "all", seed, "test", 0, 100, None, {"answer_accuracy": 0.8}).with_perturbed(perturbed)
            )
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


def test_one_pair_of_runs_is_paired_by_the_papers_verdicts_on_the_same_problems(tmp_path):
    def row(name, rights, perturbed_rights, text="Square 3."):
        def answer(right):  # As pooling has it.
            return {"text": text, "right": True, "right_by_strategy": {"paper": right}}

        lines = [{"split": "valid", "strategy": "pooled", **answer(False)}]
        for place in range(60):
            perturbed = {"names": answer(place in perturbed_rights)} if place < 50 else {}
            lines.append({"split": "test", "strategy": "pooled", **answer(place in rights), "perturbed": perturbed})
        (folder := tmp_path / name).mkdir()
        (folder / "predictions.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        run = Outcome(str(folder), "all", 1, "test", 0, 60, None, {"answer_accuracy": len(rights) / 60})
        scores = Perturbed(problems=50, answer_accuracy=len(perturbed_rights) / 50)
        return Row(name, {}, name), [run.with_perturbed({"names": scores})]

    better = range(3, 45), range(17, 22)
    rows = summarise([row("base", range(30), range(20)), row("same", *better), row("other", *better, text="Halve 8.")])
    # 15 gained and 3 lost of 60, then 2 gained and 17 lost of 50.
    assert columns(rows, [1] * 3)["Difference"] == ["", "+20.0 [+6.1, +32.6]", "+20.0"]
    assert perturbed_columns(rows)["names"][5::3] == ["-30.0 [-44.2, -13.5]", "-30.0"]
    assert "A difference without an interval" in " ".join(notes(rows))
