"""Fetching, against a mirror on loopback."""

import gzip
import hashlib
import http.server
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pooch
import pytest

from esib_fast.data import data_folder, fetch_dataset, load_dataset
from esib_fast.data.public.catalogue import DATASETS
from esib_fast.data.public.sources import sources
from esib_fast.errors import InputError

CONTENT = b'{"id": "1", "original_text": "Add 1 and 2", "equation": "x=1+2", "ans": "3"}\n'
BLOB = "0df0e2da764756fd656e9be626e2e37625ecfbd6"  # as `git hash-object` gives it


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        time.sleep(self.server.delay)
        self.send_response(503 if len(self.server.requests) <= self.server.failures else self.server.status)
        if self.server.chunks:
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            self.wfile.writelines(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in [*self.server.chunks, b""])
            return
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    """Serves `CONTENT` for every path, and pins Ape210K's files to it."""
    for file in DATASETS["ape210k"].files:
        pin = {"sha256": hashlib.sha256(CONTENT).hexdigest()} if sources()[file].sha256 else {"git_blob": BLOB}
        monkeypatch.setitem(sources(), file, replace(sources()[file], **pin))
    monkeypatch.setattr(pooch.core, "time", SimpleNamespace(sleep=lambda seconds: None))  # between retries
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.body = [], 200, CONTENT
        server.failures = server.delay = 0
        server.chunks = []
        monkeypatch.setenv("ESIB_FAST_MIRROR", f"http://127.0.0.1:{server.server_port}/raw/")
        monkeypatch.setenv("ESIB_FAST_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def files_kept():
    return sorted(path.name for path in data_folder().rglob("*") if path.is_file() and path.name != ".lock")


def test_fetch_shows_the_credit_and_fetches_once(mirror, cli):
    status, out, err = cli("data", "fetch", "ape210k")
    assert status == 0
    assert out.split() == [str(data_folder() / file) for file in DATASETS["ape210k"].files]
    assert "Zhao, Shang" in err
    assert "licence: none stated" in err
    assert re.fullmatch(r"/raw/Chenny0808/ape210k/[0-9a-f]{40}/data/valid\.ape\.json", mirror.requests[0])
    assert files_kept() == ["test.ape.json", "train.ape.json", "valid.ape.json"]
    assert cli("data", "fetch", "ape210k")[0] == 0
    assert len(mirror.requests) == 3


def test_fetch_replaces_a_damaged_file(mirror):
    path = fetch_dataset("ape210k")[0]
    path.write_bytes(CONTENT[:9])
    fetch_dataset("ape210k")
    assert (path.read_bytes(), len(mirror.requests)) == (CONTENT, 4)


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (200, CONTENT.upper(), "SHA256 hash .* does not match"),
        (200, CONTENT[:9], "9 bytes read|does not match"),
        (404, CONTENT, "404.*ESIB_FAST_MIRROR.*save the file yourself"),
    ],
    ids=["changed", "cut short", "missing"],
)
def test_a_bad_download_leaves_nothing(mirror, status, body, message):
    mirror.status, mirror.body = status, body
    with pytest.raises(InputError, match=message):
        fetch_dataset("ape210k")
    assert files_kept() == []


def test_a_failed_download_is_tried_again(mirror):
    mirror.failures = 2
    paths = fetch_dataset("ape210k")
    assert ([path.read_bytes() for path in paths], len(mirror.requests)) == ([CONTENT] * 3, 5)
    assert paths[0].stat().st_mode & 0o044 == paths[0].parent.stat().st_mode & 0o044


def test_an_answer_past_the_size_limit_is_cut_off(mirror, monkeypatch):
    monkeypatch.setattr("esib_fast.data.public.sources._MAX_BYTES", 10)
    with pytest.raises(InputError, match="far larger than the pinned file"):
        fetch_dataset("ape210k")
    assert files_kept() == []


def test_the_size_limit_counts_bytes_however_they_arrive(mirror, monkeypatch):
    mirror.chunks = [b"x" * 4096] * 2200  # the size of Math23K
    content = b"".join(mirror.chunks)
    for file in DATASETS["ape210k"].files:
        monkeypatch.setitem(sources(), file, replace(sources()[file], sha256=hashlib.sha256(content).hexdigest()))
    assert [path.stat().st_size for path in fetch_dataset("ape210k")] == [len(content)] * 3


def test_loads_at_the_same_time_fetch_once(mirror, capsys):
    """The lock is the system's, on a file that each load opens anew, so threads contend for it as processes do."""
    mirror.delay = 0.05
    with ThreadPoolExecutor(4) as pool:
        sizes = list(pool.map(lambda _: len(load_dataset("ape210k").test), range(4)))
    assert (sizes, len(mirror.requests)) == ([1] * 4, 2)
    assert capsys.readouterr().err.count("Zhao, Shang") == 1


def test_a_folder_as_the_mirror(mirror, monkeypatch, write, tmp_path):
    for source in map(sources().get, DATASETS["ape210k"].files):
        write(CONTENT, f"copies/{source.repository}/{source.commit}/{source.path}")
    monkeypatch.setenv("ESIB_FAST_MIRROR", (tmp_path / "copies").as_uri())
    assert [path.read_bytes() for path in fetch_dataset("ape210k")] == [CONTENT] * 3


def test_bad_settings(mirror, monkeypatch, write):
    monkeypatch.setenv("ESIB_FAST_MIRROR", "no scheme")
    with pytest.raises(InputError, match="cannot download"):
        fetch_dataset("ape210k")
    monkeypatch.setenv("ESIB_FAST_DATA", str(write("a file")))
    with pytest.raises(InputError, match=r"cannot write .* set ESIB_FAST_DATA"):
        fetch_dataset("ape210k")


def test_the_training_file_is_fetched_only_for_training(mirror, cli):
    splits = load_dataset("ape210k")
    assert ([problem.answers for problem in splits.test], len(mirror.requests)) == ([(3,)], 2)
    assert re.search("ape210k +in part", cli("data", "list")[1])
    mirror.body = CONTENT.upper()
    with pytest.raises(InputError, match=r"git blob hash does not match .* save the file yourself as .*train\.ape"):
        _ = splits.train
    assert files_kept() == ["test.ape.json", "valid.ape.json"]
    mirror.body = CONTENT
    assert [problem.answers for problem in splits.train] == [(3,)]
    assert mirror.requests[-1].endswith("/52c52ebb517fdcd3dc69e908cc45f8bb0a121094/data/train.ape.json")


@pytest.mark.parametrize(("name", "pack"), [("train.ape.json", bytes), ("train.ape.json.gz", gzip.compress)])
def test_a_users_own_training_file_is_used_and_kept(mirror, write, cli, name, pack):
    write(pack(CONTENT * 2), f"data/ape210k/{name}")
    assert f"{name} is not the pinned file" in cli("data", "fetch", "ape210k")[2]
    assert (len(load_dataset("ape210k").train), len(mirror.requests)) == (2, 2)


def test_every_file_is_pinned():
    assert {file for dataset in DATASETS.values() for file in dataset.files} == set(sources())
    for source in sources().values():
        assert re.fullmatch(
            "([0-9a-f]{64}/|/[0-9a-f]{40}) [0-9a-f]{40}", f"{source.sha256}/{source.git_blob} {source.commit}"
        )


def test_the_default_folder_is_the_users_cache(monkeypatch):
    monkeypatch.delenv("ESIB_FAST_DATA", raising=False)
    assert "esib_fast" in data_folder().parts
    assert data_folder().is_absolute()
