from pathlib import Path

import pytest
from report_pages import Page


@pytest.fixture
def report(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status, out, errors = cli("report", *arguments)
        assert status == 0, errors
        return Page(Path(out.strip()))

    return run
