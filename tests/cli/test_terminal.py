"""No control code of a user's reaches the terminal, and files keep their values."""

import csv
import io
import json
import logging
import sys
import unicodedata
from pathlib import Path

import pytest
from rich.console import Console
from rich.progress import Progress
from tqdm import tqdm

from esib_fast.cli.terminal import escape_standard_streams, escaped

MODEL = Path(__file__).parents[1] / "saved" / "esib"
CODES = "\x1b]0;title\x07\x1b[31m\x9b2J\u202e\u2066\x7f\x08\rz"
TEXT = "Ada has 31 pears and gives 4 away. How many are left?"


def controls(text):
    lines = text.replace("\r\n", "\n")
    return {one for one in lines if unicodedata.category(one) in ("Cc", "Cf") and one != "\n"}


@pytest.fixture(autouse=True)
def problems(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    records = [
        {"id": CODES, "text": TEXT, "equation": f"31-{CODES}", CODES: CODES},
        {"id": f"2{CODES}", "text": TEXT, "equation": "31-4", "answer": 5},
    ]
    Path(f"{CODES}.jsonl").write_text("\n".join(map(json.dumps, records)))


@pytest.mark.parametrize(
    "arguments",
    [
        ("data", "check", f"{CODES}.jsonl"),
        ("data", "convert", f"{CODES}.jsonl"),
        ("data", "check", f"{CODES}.absent"),
        ("data", "check", "one", CODES),
        ("augment", f"{CODES}.jsonl", "--rule", "1"),
        ("solve", MODEL, "--input", f"{CODES}.jsonl", "--json"),
    ],
)
def test_a_command_shows_control_codes(cli, arguments):
    _, out, err = cli(*arguments)
    assert not controls(out + err)
    assert "202e" in out + err


def test_an_id_stays_on_its_line(cli):
    Path("ids.jsonl").write_text(json.dumps({"id": "a\nissues\t0", "text": TEXT, "equation": "31-"}))
    assert "(id a\\nissues\\t0)" in cli("data", "check", "ids.jsonl")[1]


def test_json_and_a_redirected_table_keep_their_values(cli):
    line = cli("solve", MODEL, "--input", f"{CODES}.jsonl", "--json")[1].splitlines()[0]
    assert json.loads(line)[CODES] == CODES
    table = cli("solve", MODEL, "--input", f"{CODES}.jsonl", "--csv")[1]
    assert next(csv.DictReader(io.StringIO(table, newline="")))[CODES] == CODES


def test_a_table_on_a_terminal_shows_control_codes(cli, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    table = cli("solve", MODEL, "--input", f"{CODES}.jsonl", "--csv")[1]
    assert not controls(table)
    assert table.count("\r\n") == 3


def test_progress_bars_are_drawn_and_the_log_above_them_is_escaped(cli, capsys):
    cli("--help")
    with Progress(console=Console(stderr=True, force_terminal=True, force_interactive=True)):
        logging.getLogger("esib_fast").warning("\x1b[31mred")
    list(tqdm(range(2), disable=False))
    err = capsys.readouterr().err
    assert "warning: \\u001b[31mred" in err
    assert (err.count("\\u"), "\r100%" in err) == (1, True)


def test_a_runs_progress_bar_is_drawn(cli, tmp_path, monkeypatch):
    for name, value in {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    (path := tmp_path / "mine.csv").write_text("text,equation\nWhat is 3 and 4?,3+4\n")
    code, _, err = cli("train", "esib-demo", "--train", path, "--out", tmp_path / "run", "--set", "epochs=1")
    assert (code, "\x1b[2K" in err, "\\u001b" in err) == (0, True, False)


def test_a_closed_stream_stays_closed(monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    escape_standard_streams()
    assert sys.stdout is None


def test_the_writing_of_any_language_is_left_alone():
    text = "小明 می\u200cخواهد 👩\u200d🏫 é\tx\r\n"
    assert escaped(text) == text
