import json
import shutil
from pathlib import Path

from esib_fast import Solver


def test_a_card_credits_public_sources_and_names_no_local_one(tmp_path):
    run = shutil.copytree(Path(__file__).parent / "2fa7a71/esib", tmp_path / "run")
    results = json.loads((run / "results.json").read_text())
    scores = results["test"]["cn"] | {"problems": 4, "answer_accuracy": 0.75}
    source = {"training_problems": 20, "test": {"cn": scores}}
    results |= {"data_sets": ["svamp", "/home/ada/sums"], "sources": {"svamp": source, "/home/ada/sums": source}}
    (run / "results.json").write_text(json.dumps(results))

    Solver.from_pretrained(run, "cpu").save_pretrained(tmp_path / "published")
    card, description = ((tmp_path / "published" / name).read_text() for name in ("README.md", "model.json"))
    assert "Trained on `svamp` and its author's own problems (24 training problems)" in card
    assert "| `svamp` | training (20), test (4: 75.0% right) | MIT" in card
    assert "/home" not in card + description
    assert "sums" not in card + description
