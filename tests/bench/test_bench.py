"""The benchmarks' own parts: the plain decoders, the meters, the check before timing, and the command."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pointer_cases
import pytest
import torch
from small_models import SYSTEMS, small_ept, small_model
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from tree_cases import make_batch, make_decoder

from esib_fast import Solver, TreeDecoder
from esib_fast.bench import comparison as comparison_module
from esib_fast.bench.agreement import same_answers, same_hypotheses, same_numbers
from esib_fast.bench.baselines import Padded
from esib_fast.bench.catalogue import BENCHMARKS
from esib_fast.bench.comparison import Comparison, DisagreementError, Implementation, in_calls, measure
from esib_fast.bench.descriptions import DESCRIPTIONS
from esib_fast.bench.meters import Usage
from esib_fast.bench.networks import pointer_inputs
from esib_fast.bench.plain_pointer import PlainPointer
from esib_fast.bench.plain_tree import PlainTree
from esib_fast.bench.tour import decoding_rates
from esib_fast.bench.workload import Workload
from esib_fast.data import read_problems
from esib_fast.data.synthetic import synthetic_problems
from esib_fast.decoders.arena import Beam
from esib_fast.decoders.pointer.search import search
from esib_fast.ops import matmul

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setattr(comparison_module, "peak_flops", lambda *_: 1e11)
    monkeypatch.setattr("esib_fast.bench.decoders.PROBLEMS", 6)
    monkeypatch.setattr("esib_fast.bench.steps.step_count", lambda _: 1)


def test_the_plain_tree_decoder_equals_ours():
    batch, decoder = make_batch([5, 1, 11, 3], ambiguous=0), make_decoder()
    decoder.operator_bias.data += 2
    inputs, plain = Padded(*(x.detach().nan_to_num() for x in batch.inputs)), PlainTree(decoder)
    own, (logits, loss) = decoder(*inputs, batch.targets), plain(inputs, batch.targets)
    assert same_numbers([own.logits, own.loss[None]], [logits, loss[None]])["agreement"] == 1
    found = [(best.symbols, best.score) for (best,) in decoder.beam_search(*inputs, 2, 1, 9)]
    assert same_hypotheses(found, plain.search(inputs, Beam(2, 1, 9)))["agreement"] == 1
    assert max(len(symbols) for symbols, _ in found) > 3


@pytest.mark.parametrize("max_length", [2, 5, 7, 12, 17])
def test_the_plain_tree_search_keeps_to_the_grammar(max_length):
    torch.manual_seed(max_length)
    decoder = TreeDecoder(8, 4, 3, equals=2, separator=3, unknowns=[5, 6])
    for weight in decoder.parameters():
        weight.data *= 4
    decoder.operator_bias.data += torch.tensor([6, 6, 6, 12])
    mask = torch.ones(12, 2, dtype=torch.bool)
    inputs = Padded(torch.randn(12, 8), torch.randn(12, 2, 8), mask, torch.randn(12, 2, 8), mask)
    found = [(best.symbols, best.score) for (best,) in decoder.beam_search(*inputs, 2, 1, max_length)]
    assert same_hypotheses(found, PlainTree(decoder).search(inputs, Beam(2, 1, max_length)))["different"] == 0
    assert any(symbols[0] == 3 for symbols, _ in found) == (max_length >= 7)


def test_the_plain_pointer_search_equals_ours():
    decoder, memory = pointer_cases.make_decoder(), pointer_cases.make_memory([7, 1, 12], [3, 2, 1])
    found = [best for (best,) in search(decoder, memory, Beam(3, 1, 7)).hypotheses]
    assert same_hypotheses(found, PlainPointer(decoder).search(pointer_inputs(memory), Beam(3, 1, 7)))["agreement"] == 1


@pytest.mark.parametrize(("weights", "data"), [("tree", "math23k"), ("pointer", "draw1k"), ("solve", "mawps-fold0")])
def test_built_in_weights_know_their_data_set(monkeypatch, weights, data):
    monkeypatch.setattr("esib_fast.bench.workload._load_once", lambda name, words: {}[name])
    with pytest.raises(KeyError, match=data):
        Workload.built_in(weights, CPU, synthetic=False)


def test_differences_are_seen():
    ours = [([1], -1.0)] * 4
    counts = same_hypotheses(ours, [([1], -1.0), ([2], -1.0), None, ([1], torch.nan)])
    assert counts == {"agreement": 0.25, "same": 1, "near_ties": 1, "at_length_limit": 1, "different": 1}
    x = torch.tensor([1.0, -torch.inf])
    assert same_numbers([x] * 3, [x.clamp(min=-9), x + 0.01, x * torch.nan])["different"] == 2
    assert same_answers([1, 2], [1, 3])["different"] == 1


@pytest.mark.parametrize("native", [False, True])
def test_usage_counts_products_and_live_bytes(monkeypatch, native):
    monkeypatch.setattr(matmul, "NATIVE", native)
    x, weight = torch.ones(10, 256), torch.ones(300, 256)
    with Usage() as usage, torch.no_grad():
        for _ in range(3):
            x.add_(1).view(-1)
            matmul.linear(x, weight).neg()
    assert (usage.flops, usage.peak_bytes, usage.bytes) == (3 * 2 * 10 * 256 * 300, 2 * 10 * 300 * 4, 0)


def test_a_peak_can_leave_out_what_is_kept():
    with Usage() as usage:
        kept = torch.zeros(100)
        torch.zeros(10)
    assert (usage.peak_bytes, usage.peak_without([kept]), usage.bytes) == (440, 40, 400)


def test_nothing_is_timed_when_the_results_disagree(monkeypatch):
    ours, wrong = (
        Implementation(name, lambda cases, n=n: lambda: [n] * len(cases), 3) for name, n in (("a", 1), ("b", 2))
    )
    comparison = Comparison(range(5), 5, ours, {"baseline": ours}, same_answers)
    figures = measure(comparison, CPU)
    assert figures["ratio"] == figures["baseline_s"] / figures["ours_s"]
    monkeypatch.setattr(comparison_module, "timed", lambda *_: pytest.fail("it was timed"))
    with pytest.raises(DisagreementError, match="those of b"):
        measure(replace(comparison, baselines={"baseline": wrong}), CPU)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, model in ("esib", small_model(max_length=7)), ("ept", small_ept(max_length=6, batch_tokens=128)):
        Solver(model).save_pretrained(folder / name)
    rows = [{"text": f"A number plus {b} is 50. What is it?", "equation": f"n+{b}=50"} for b in range(2, 9)]
    (folder / "ept.json").write_text(json.dumps(rows))
    return folder


@pytest.mark.parametrize("name", BENCHMARKS)
def test_the_command_times_a_users_model(cli, models, name):
    own = [models / "ept", "--data", models / "ept.json"] if name.startswith("ept") else [models / "esib"]
    status, out, _ = cli("bench", name, "--device", "cpu", "--json", "--model", *own)
    figures = json.loads(out)
    assert (status, figures["name"], figures["different"]) == (0, name, 0)
    assert "plain torch" in figures["baseline"]
    assert ("int8_changed" in figures) == (name in ("tree-decode", "tree-latency", "solve"))
    assert min(figures[key] for key in ("problems_per_s", "ratio", "gflop", "ours_peak_mb")) > 0


@pytest.mark.parametrize("checks", [False, True])
def test_it_times_a_model_with_two_decoders_of_systems(cli, tmp_path, checks):
    model = small_model(SYSTEMS, rule=5, max_length=7, checks=checks)
    model.networks["cn"].decoder.operator_bias.data += 3  # So the second is the surer one.
    Solver(model).save_pretrained(tmp_path)
    status, out, _ = cli("bench", "solve", "--device", "cpu", "--json", "--model", tmp_path)
    assert (status, json.loads(out).get("agreement")) == (0, None if checks else 1)


class Operators(TorchDispatchMode):
    """Notes the namespace of every operator."""

    def __init__(self):
        super().__init__()
        self.namespaces = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.namespaces.add(operator.namespace)
        return operator(*args, **kwargs or {})


class Attentions(TorchFunctionMode):
    """Notes for each attention whether cuDNN could be chosen. That switch is the same without a GPU."""

    def __init__(self):
        super().__init__()
        self.with_cudnn = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.nn.functional.scaled_dot_product_attention:
            self.with_cudnn.append(torch.backends.cuda.cudnn_sdp_enabled())
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("name", ["esib-step", "solve", "ept-decode", "ept-step"])
def test_a_baseline_uses_neither_our_kernels_nor_cudnn_attention(tmp_path, models, monkeypatch, name):
    monkeypatch.setattr(matmul, "NATIVE", True)
    monkeypatch.setattr(matmul, "_SMALL", 1)
    if name.startswith("ept"):
        model, problems = small_ept(max_length=6, batch_tokens=128, dropout=0.1), read_problems(models / "ept.json")
    else:
        model, problems = small_model(max_length=7), synthetic_problems(32)
    Solver(model).save_pretrained(tmp_path)
    workload = Workload(Solver.from_pretrained(tmp_path, "cpu"), tmp_path, "own", problems, problems, has_own_step=True)
    comparison = BENCHMARKS[name].comparison(workload, {"baseline": BENCHMARKS[name].plain})
    ours, baseline = (one.prepare(comparison.cases[:1]) for one in (comparison.ours, comparison.baselines["baseline"]))
    with Operators() as operators:
        ours()
    assert "esib_fast" in operators.namespaces
    with Operators() as operators, Attentions() as attentions:
        baseline()
    assert "esib_fast" not in operators.namespaces
    assert set(attentions.with_cudnn) == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_a_slow_baseline_runs_in_the_middle_of_the_turns():
    order = []
    ours, slow = (
        Implementation(name, lambda cases, name=name: lambda: order.append(name) or [1], repeats)
        for name, repeats in (("o", 7), ("S", 2))
    )
    measure(Comparison([1], 1, ours, {"baseline": slow}, same_answers), CPU)
    assert "".join(order) == "oS" + "ooSooooSo" + "o"  # The check, the timing, and the count of arithmetic.


def test_a_users_model_is_loaded_once_and_their_encoding_is_used(cli, models, monkeypatch, tmp_path):
    (tmp_path / "own.txt").write_text("Add 3 and 4.\n", encoding="cp500")
    own = "--data", tmp_path / "own.txt", "--encoding", "cp500"
    loads, load = [], Solver.from_pretrained
    monkeypatch.setattr(Solver, "from_pretrained", lambda *arguments: loads.append(arguments) or load(*arguments))
    assert cli("bench", "tree-decode", "--device", "cpu", "--model", models / "esib", *own)[0] == 0
    assert len(loads) == 1


def test_the_command_refuses_what_it_cannot_time(cli, models):
    assert set(DESCRIPTIONS) == set(BENCHMARKS)
    cases = {
        "there are tree-decode": ["trees"],
        "--data needs --model": ["solve", "--data", "svamp"],
        "neither a file nor a data set": ["solve", "--model", models / "esib", "--data", "svmap"],
        "--field needs --data": ["solve", "--field", "text=question"],
        "benchmarks/compare.py": ["train-step"],
        "--set needs a recipe": ["solve", "--set", "epochs=1"],
        "--model is for a benchmark": ["esib-demo", "--model", models / "esib"],
        "batch_size is given twice": ["esib-demo", "--batch-size", 4, "--set", "batch_size=8"],
        "there is no setting 'epoch'": ["esib-demo", "--set", "epoch=1"],
        "--beam-size would do nothing": ["esib-step", "--beam-size", 2],
        "one problem at a time": ["tree-latency", "--batch-size", 2],
        "has no precision fast": ["solve", "--precision", "fast"],
        "precision must be one of": ["--precision", "half"],
        "is an EPT model": ["tree-train", "--model", models / "ept"],
        "is an ESIB model": ["ept-decode", "--model", models / "esib"],
    }
    for message, arguments in cases.items():
        status, _, errors = cli("bench", *arguments)
        assert status == 2
        assert message in errors


@pytest.mark.parametrize("name", ["tree-train", "esib-step"])
def test_a_wrong_backward_pass_is_not_timed(cli, models, monkeypatch, name):
    monkeypatch.setattr("esib_fast.ops.kernels.pool_values_backward", lambda out, *_: out.zero_())
    status, out, errors = cli("bench", name, "--device", "cpu", "--model", models / "esib")
    assert (status, out) == (1, "")
    assert "differ" in errors


def test_wrong_gradients_of_the_weights_are_not_timed(cli, models, monkeypatch):
    monkeypatch.setattr("esib_fast.decoders.tree.waves._weight_gradient", lambda weight, *_: torch.zeros_like(weight))
    status, out, errors = cli("bench", "tree-train", "--device", "cpu", "--model", models / "esib")
    assert (status, out, "differ" in errors) == (1, "", True)


def test_a_tour_on_bare_texts_leaves_out_training(cli, models, tmp_path):
    (tmp_path / "texts.txt").write_text("Add 3 and 4.\n")
    arguments = "bench", "--device", "cpu", "--model", models / "esib", "--data", tmp_path / "texts.txt"
    status, out, _ = cli(*arguments, "--json")
    assert (status, [one["name"] for one in json.loads(out)["benchmarks"]]) == (
        0,
        ["tree-decode", "tree-latency", "solve"],
    )
    assert cli(*arguments, "--precision", "fast")[0] == 2


def test_our_float32_gets_no_ratio_to_a_baseline_in_16_bits(cli, models):
    _, out, _ = cli("bench", "tree-decode", "--device", "cpu", "--model", models / "esib", "--precision", "bfloat16")
    whole_beam, float32 = out.splitlines()[2:4]
    assert (whole_beam.endswith("x"), "float32" in float32, float32.endswith("x")) == (True, True, False)


def test_the_tour_trains_its_model_once_and_shows_no_raw_key(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("ESIB_FAST_BENCH_CACHE", str(tmp_path))
    monkeypatch.setattr("esib_fast.bench.workload.synthetic_problems", lambda _: synthetic_problems(256 + 160))
    monkeypatch.setattr(Workload, "describe", lambda _: {})
    status, out, errors = cli("bench", "--device", "cpu", "--batch-size", 2)
    assert (status, "Training the benchmark's weights" in errors) == (0, True)
    names = ["tree-decode", "tree-latency", "tree-train", "esib-step", "solve"]
    table, sentences, *_ = out.split("\n\n")
    assert [line.split()[0] for line in table.splitlines()[1:] if "plain torch" in line] == names
    assert [line.split()[0] for line in sentences.splitlines() if line[0] != " "] == names
    assert ("_" in out, "MWPToolkit" in out, "99th percentile" in out) == (False, True, True)

    _, out, errors = cli("bench", "--device", "cpu", "--batch-size", 2, "--precision", "fast", "--json")
    assert [one["name"] for one in json.loads(out)["benchmarks"]] == ["tree-train", "esib-step"]
    assert "Training" not in errors


def test_the_tour_of_an_ept_model_has_its_benchmarks(cli, models):
    status, out, _ = cli("bench", "--device", "cpu", "--model", models / "ept", "--data", models / "ept.json")
    assert [line.split()[0] for line in out.splitlines()[1:4]] == ["solve", "ept-decode", "ept-step"]
    assert (status, "none for this model" in out, "accumulation=1" in out) == (0, True, True)


def test_decoding_rates_are_ours_and_then_the_plain_one(monkeypatch):
    seconds = iter([1, 1, 1, 1, 3, 1, 1, 1])
    monkeypatch.setattr(comparison_module, "timed", lambda job, _: (next(seconds), job()))
    assert decoding_rates(Solver(small_model(max_length=7)), synthetic_problems(4)) == (6, 2)


@pytest.mark.parametrize("name", ["tree-decode", "solve"])
def test_both_sides_get_the_batch_size_the_beam_and_the_precision(cli, models, monkeypatch, name):
    seen, own, plain = set(), TreeDecoder.search, PlainTree.search

    def note(side, problems, beam_size):
        seen.add((side, problems, beam_size, torch.is_autocast_enabled("cpu")))

    monkeypatch.setattr(TreeDecoder, "search", lambda *x: note("ours", len(x[1].root), x[2]) or own(*x))
    monkeypatch.setattr(PlainTree, "search", lambda *x: note("plain", len(x[1].root), x[2].beam_size) or plain(*x))
    chosen = "--batch-size", 3, "--beam-size", 2, "--precision", "bfloat16"
    status, out, _ = cli("bench", name, "--device", "cpu", "--model", models / "esib", *chosen, "--json")
    figures = json.loads(out)
    assert {one for one in seen if one[1] > 1 and (one[3] or one[0] == "plain")} == {
        ("ours", 3, 2, True),
        ("plain", 3, 2, True),
        ("plain", 3, 2, False),  # The check.
    }
    assert (status, figures["agreement"], figures["precision"], "float32_changed" in figures) == (
        0,
        1,
        "bfloat16",
        True,
    )


def test_a_step_with_int8_products_rounds_and_says_so(cli, models, monkeypatch):
    products, product = [], matmul._BY_ROUNDING["int8"]
    monkeypatch.setattr(matmul, "NATIVE", True)
    monkeypatch.setattr(matmul, "_SMALL", 1)
    monkeypatch.setattr(matmul, "rounding_for", lambda precision, _: "int8" if precision == "int8" else None)
    monkeypatch.setitem(matmul._BY_ROUNDING, "int8", lambda *x: products.append(1) or product(*x))
    chosen = "--device", "cpu", "--model", models / "esib", "--precision", "int8", "--json"
    status, out, _ = cli("bench", "esib-step", *chosen)
    assert (status, json.loads(out)["precision"], bool(products)) == (0, "float32 with int8 products", True)


def test_latency_is_that_of_single_calls_and_a_variants_changes_are_counted(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("esib_fast.bench.meters.time", SimpleNamespace(perf_counter=lambda: clock[0]))

    def calls(answer):
        def work(milliseconds):
            clock[0] += milliseconds / 1e3
            return [answer(milliseconds)]

        return in_calls("", lambda cases, _: lambda: work(*cases), 1, "float32", 1)

    variants = {"other": calls(lambda case: min(case, 95))}
    figures = measure(Comparison(range(101), 101, calls(int), {}, same_answers, variants=variants, answer=int), CPU)
    found = [figures[key] for key in ("calls", "latency_median_ms", "latency_p99_ms", "other_changed")]
    assert found == pytest.approx([101, 50, 99, 5])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"precision": "bfloat16", "share_forward": False, "kl_weight": 0.1}, {"precision": "bfloat16", "passes": 4}),
        ({"replay": "on", "mutual_learning": False}, {"replayed_share": 1, "passes": 1}),
        ({"freeze_encoder": True, "distillation_weight": 0.5}, {"changed_settings": {"distillation_weight": 0}}),
    ],
)
def test_a_models_step_is_that_of_its_recipe(cli, tmp_path, monkeypatch, settings, expected):
    Solver(small_model(max_length=7, batch_size=3, **settings)).save_pretrained(tmp_path)
    forwards, forward = [], PlainTree.forward
    monkeypatch.setattr(
        PlainTree, "forward", lambda *x: forwards.append(torch.is_autocast_enabled("cpu")) or forward(*x)
    )
    status, out, _ = cli("bench", "esib-step", "--device", "cpu", "--model", tmp_path, "--json")
    figures = json.loads(out)
    assert (status, figures["batch_size"], {key: figures[key] for key in expected}) == (0, 3, expected)
    passes = figures["passes"]
    assert forwards == [False] * passes + ["precision" in settings] * passes * 3  # The check, a warm-up and two runs.
