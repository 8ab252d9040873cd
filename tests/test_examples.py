"""The scripts in `examples/`, each run as a copy outside the checkout."""

import csv
import json
import random
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
import torch
from peers import mwptoolkit
from small_models import TINY
from studies.serving import serving

from esib_fast import Solver
from esib_fast.algebra import to_infix
from esib_fast.data.synthetic import synthetic_problems


def test_train_on_csv(run_example, tmp_path):
    rows = [(problem.text, to_infix(problem.equations[0])) for problem in synthetic_problems(60)]
    with open("mine.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "equation"), ("Add 3 and 4.", "3 +"), *rows])
    settings = "".join(f"{key} = {value}\n" for key, value in TINY.items())
    Path("tiny.toml").write_text(f'base = "esib-demo"\nepochs = 1\n{settings}')
    out = run_example("train_on_csv.py", "mine.csv", "run", "Add 12 and 5.", "Why?", "--recipe", "tiny.toml")
    assert "Line 2 was left out" in out
    assert re.search(r"cn answers [\d.]+% of 6 held-out problems", out)
    assert re.search(r"Add 12 and 5.\n    x = .* gives -?\d", out)
    assert "Why?\n    the text has no numbers" in out
    assert (tmp_path / "run/model.safetensors").is_file()


def test_own_encoder_learns(run_example):
    right, held_out = map(int, re.findall(r"(\d+) of (\d+) held-out", run_example("own_encoder.py"))[-1])
    assert right > 0.8 * held_out > 50


def test_own_system_solver_solves_clauses_that_it_never_saw_together(run_example):
    right, held_out = map(int, re.findall(r"(\d+) of (\d+) held-out", run_example("own_system_solver.py"))[-1])
    assert right >= 0.75 * held_out > 10


def listening_addresses(port):
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
    found = [row[1].partition(":")[0] for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "0A"]
    return [socket.inet_ntoa(bytes.fromhex(one)[::-1]) if len(one) == 8 else one for one in found]


def test_serve_answers_the_neighbours_of_bad_requests_and_leaves_nothing_behind(tmp_path):
    model = Path(__file__).parent / "saved/esib"
    texts = [problem.text for problem in synthetic_problems(12)]
    texts += ["", "Why?", "1 and " * 41, "5 " + "eggs " * 15_000, "Add 9" + "9" * 50_000 + " and 1.", "Add \0 3 and 4."]
    expected = [solution.to_dict() for solution in Solver.from_pretrained(model, "cpu").solve(texts)]
    assert {bool(one["answers"]) for one in expected} == {True, False}
    refused = {"{": 422, "{}": 422, "[]": 422, '{"text": 5}': 422, json.dumps({"text": "3 " * 60_000}): 413}
    unencodable = json.dumps({"text": "Add \ud800 3 and 4."})
    bodies = [*(json.dumps({"text": text}) for text in texts), *refused, unencodable]

    with serving(model, tmp_path) as port, ThreadPoolExecutor(len(bodies)) as clients:

        def post(body):
            with requests.Session() as client:
                client.trust_env = False  # No proxy.
                headers = {"Content-Type": "application/json"}
                return client.post(f"http://127.0.0.1:{port}/predict", body, headers=headers, timeout=120)

        order = random.Random(0).sample(bodies, len(bodies))
        replies = dict(zip(order, clients.map(post, order), strict=True))
        assert listening_addresses(port) == ["127.0.0.1"]

    for body, own in zip(bodies, expected, strict=False):
        assert replies[body].json() == own | {"confidence": pytest.approx(own["confidence"], abs=1e-3)}
    assert {body: replies[body].status_code for body in refused} == refused
    assert replies[unencodable].json()["error"]
    assert not listening_addresses(port)
    assert not list(tmp_path.iterdir())


STORIES = {
    "Ada has {} pens and gets {} more .": "+ NUM_0 NUM_1",
    "Ben lost {} of his {} cards last week .": "- NUM_1 NUM_0",
    "{} boxes hold {} eggs each and {} are loose .": "+ * NUM_0 NUM_1 NUM_2",
    "Take {} less {} of it .": "* NUM_0 - 1 NUM_1",
}


@pytest.fixture
def toolkit_run(peer_installed, tmp_path, monkeypatch):
    """A GTS model, trained by MWPToolkit's own code and laid out as its trainer saves one."""
    monkeypatch.syspath_prepend(Path(mwptoolkit.load("module").__path__[0]).parents[1])
    slots = ["NUM_0", "NUM_1", "NUM_2"]
    texts = {story.format(*slots): equation.split() for story, equation in STORIES.items()}
    words = ["<PAD>", "<UNK>", *dict.fromkeys(" ".join(texts).split())]
    symbols = [*"+-*/^", "1", *slots, "<UNK>"]
    config = {"embedding_size": 8, "hidden_size": 24, "num_layers": 1, "rnn_cell_type": "gru", "dropout_ratio": 0.0}
    config |= {"beam_size": 5, "max_output_len": 30, "mask_symbol": "number"}
    files = {
        "dataset": {"generate_list": ["1"], "num_start": 5, "operator_nums": 5},
        "input_vocab": {"in_idx2word": words},
        "output_vocab": {"out_idx2symbol": symbols},
    }
    dataset = SimpleNamespace(**{key: value for content in files.values() for key, value in content.items()})
    dataset.in_word2idx, dataset.out_symbol2idx = ({name: i for i, name in enumerate(own)} for own in (words, symbols))

    torch.manual_seed(0)
    model = mwptoolkit.load("model.Seq2Tree.gts").GTS(
        config | {"device": torch.device("cpu"), "embedding": None}, dataset
    )
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(300):
        optimizer.zero_grad()
        loss = 0
        for text, equation in texts.items():
            ids, places = [*map(words.index, text.split())], [i for i, w in enumerate(text.split()) if w in slots]
            batch = {"question": ids, "ques len": len(ids), "num pos": places, "num size": len(places), "num stack": []}
            batch |= {"equation": [*map(symbols.index, equation)], "equ len": len(equation)}
            loss += model.calculate_loss({key: [value] for key, value in batch.items()})
        if loss < 0.1:
            break
        optimizer.step()

    (folder := tmp_path / "trained").mkdir()
    torch.save({"model": model.state_dict()}, folder / "model.pth")
    for name, content in (files | {"config": {"final_config_dict": config}}).items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def test_from_mwptoolkit_gives_the_same_answers(run_example, toolkit_run):
    rng = random.Random(0)
    lines = ["Take 80 less 25% of it .", "No numbers here .", "3 boxes hold 12 eggs each and 5 are loose ."]
    lines += [rng.choice([*STORIES]).format(*rng.sample(range(2, 99), 3)) for _ in range(68)]
    Path("problems.txt").write_text("\n".join(lines))
    out = run_example("from_mwptoolkit.py", toolkit_run, "problems.txt")
    assert "70 of 70 expressions are the same" in out
    assert (
        "of it .\n    (80 * (1 - 25%)) = 60\n3 boxes hold 12 eggs each and 5 are loose .\n    ((3 * 12) + 5) = 41"
        in out
    )
