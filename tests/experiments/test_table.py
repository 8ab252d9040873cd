from pathlib import Path

from msgspec.structs import replace

from esib_fast.experiments.grids import Row
from esib_fast.experiments.table import Outcome, Summary, describe, summarise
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
