"""Output that is added to the input."""

import sys
from itertools import islice

import pytest

from esib_fast.data import iter_problems

CONTENT = "text,equation\nAdd 3 and 4.,3+4"


@pytest.mark.parametrize("command", ["data convert", "data check", "augment --rule 3"])
@pytest.mark.parametrize("source", ["file", "link", "folder", "-"])
def test_a_file_is_not_both_input_and_output(cli, write, tmp_path, monkeypatch, command, source):
    path = write(CONTENT, "set/train.csv")
    (tmp_path / "link").symlink_to(path)
    argument = {"file": path, "link": tmp_path / "link", "folder": path.parent}.get(source, source)
    with open(path) as reading, open(path, "a") as appending, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", reading)
        patch.setattr(sys, "stdout", appending)
        status, _, err = cli(*command.split(), argument)
    assert (status, path.read_text()) == (2, CONTENT)
    assert "is also standard output" in err


def test_a_file_ends_where_it_did_when_it_was_opened(write):
    line = f'{{"text": "Add 3 and 4.", "note": "{"x" * 1000}"}}\n'
    path = write(line * 300)
    with open(path, "a") as appending:
        assert sum(bool(appending.write(line)) for _ in islice(iter_problems(path), 1000)) == 300
