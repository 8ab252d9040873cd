"""Pretrained encoders that are whole, and those that are not. The Hub is a server on this machine."""

import hashlib
import json
import os
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
import safetensors.torch
import torch
import transformers

from esib_fast import InputError, Solver
from esib_fast.encoder import load_encoder
from esib_fast.recipes import load_recipe

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(f"w{n}" for n in range(395))]
SIZES = {"vocab_size": 400, "hidden_size": 8, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2}
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{64 * 'a'}\nsize 1234\n"


def load(name, **settings):
    return load_encoder(load_recipe("esib-quick", {"encoder": str(name), "encoder_layers": 0} | settings), [])[0]


@pytest.fixture
def folder(tmp_path):
    transformers.BertForMaskedLM(transformers.BertConfig(**SIZES)).save_pretrained(tmp_path / "encoder")
    (tmp_path / "encoder/vocab.txt").write_text("\n".join(WORDS))
    return tmp_path / "encoder"


def rewrite(folder, rename=str, name="model.safetensors"):
    """`rename` gives None for a weight to leave out."""
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    (folder / "model.safetensors").unlink()
    save = torch.save if name.endswith(".bin") else safetensors.torch.save_file
    save({rename(key): value for key, value in weights.items() if rename(key)}, folder / name)
    return weights


def refusal(name):
    with pytest.raises(InputError, match=re.escape(f"the encoder {str(name)!r} cannot be used")) as caught:
        load(name)
    return str(caught.value)


@pytest.mark.parametrize("name", ["model.safetensors", "pytorch_model.bin"])
@pytest.mark.parametrize(
    ("rename", "message"),
    [
        (lambda key: f"module.{key}", "37 of its 37 weights.*embeddings.word_embeddings.weight.*prefix 'module.bert.'"),
        (lambda key: key.replace("bert.", "_orig_mod."), "prefix '_orig_mod.'"),
        (lambda key: key.replace(".", "_"), "other names .bert_embeddings.*another kind of model"),
        (lambda key: None if "layer.1" in key else key, "16 of its 37 weights.*encoder.layer.1.*smaller model"),
        (lambda key: None if key.endswith("0.output.dense.bias") else key, "1 of its 37.*layer.0.output.dense.bias"),
    ],
)
def test_an_encoder_that_lacks_a_weight_is_refused(folder, name, rename, message):
    rewrite(folder, rename, name)
    assert re.search(message, refusal(folder))


def test_a_layer_that_is_cut_may_be_missing(folder):
    saved = rewrite(folder, lambda key: None if "layer.1" in key else key)
    weights = load(folder, encoder_layers=1).model.state_dict()
    assert len(weights) == 21
    assert all(torch.equal(weight, saved[f"bert.{key}"]) for key, weight in weights.items())


def test_a_pooler_that_is_always_built_may_be_missing(folder):
    transformers.LayoutLMModel(transformers.LayoutLMConfig(**SIZES)).save_pretrained(folder)
    rewrite(folder, lambda key: None if "pooler" in key else key)
    assert load(folder).model.pooler is not None


@pytest.mark.parametrize("name", ["model.safetensors", "pytorch_model.bin", "config.json", "tokenizer.json"])
def test_a_cut_file_and_a_pointer_are_named(folder, name):
    transformers.BertTokenizer.from_pretrained(folder).save_pretrained(folder)
    if name.endswith(".bin"):
        rewrite(folder, name=name)
    else:
        (folder / "pytorch_model.bin").write_text(POINTER)  # Nothing reads it.
    load(folder)
    for size in (folder / name).stat().st_size // 2, 0:
        os.truncate(folder / name, size)
        assert f"{folder / name} is cut short" in refusal(folder)
    (folder / name).write_text(POINTER)
    assert f"{folder / name} is a git-lfs pointer" in refusal(folder)


def test_a_wrong_size_is_named(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"intermediate_size": 12}))
    assert "encoder.layer.0.intermediate.dense.bias is [16] and not [12]" in refusal(folder)


@pytest.mark.parametrize(
    ("words", "message"),
    [([*WORDS, "more"], "401 tokens and the model 400"), (WORDS[:200], "200 tokens"), ([POINTER], "git-lfs pointer")],
)
def test_another_models_tokenizer_is_refused(folder, words, message):
    (folder / "vocab.txt").write_text("\n".join(words))
    assert message in refusal(folder)


def test_an_added_token_needs_an_embedding_unless_no_text_can_have_it(folder):
    tokenizer = transformers.BertTokenizer.from_pretrained(folder)
    tokenizer.add_tokens("[NUM]", special_tokens=True)
    tokenizer.save_pretrained(folder)
    load(folder)
    tokenizer.add_tokens("apples")
    tokenizer.save_pretrained(folder)
    assert "resize_token_embeddings" in refusal(folder)


def test_what_is_absent_is_named(folder):
    assert "there is no such folder" in refusal(folder / "absent")
    assert "there is no such folder" in refusal(folder / "vocab.txt")
    for name, message in ("model.safetensors",) * 2, ("vocab.txt",) * 2, ("config.json", "has no config.json"):
        (folder / name).unlink()
        assert message in refusal(folder)


@pytest.fixture
def asked(folder, tmp_path, monkeypatch):
    """The requests to a Hub that has the folder as ada/open. ada/gated is gated, and any other may be private."""
    requests = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.command, self.path))
            file, status, headers, body = folder / self.path.rpartition("/")[2], 200, {"X-Repo-Commit": 40 * "a"}, b""
            if "ada/open" not in self.path:
                status, headers = 401, {"X-Error-Code": "GatedRepo" if "ada/gated" in self.path else "RepoNotFound"}
            elif "/resolve/" in self.path and file.is_file():
                body = file.read_bytes()
                headers["ETag"] = hashlib.sha256(body).hexdigest()
            elif "/tree/" in self.path:
                body = b"[]"
            elif self.path.startswith("/api/"):
                body = json.dumps({"id": "ada/open", "sha": 40 * "a", "siblings": []}).encode()
            else:
                status, headers["X-Error-Code"] = 404, "EntryNotFound"
            self.send_response(status)
            for header in (headers | {"Content-Length": len(body)}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint, constants = f"http://127.0.0.1:{server.server_port}", huggingface_hub.constants
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        settings = {"ENDPOINT": endpoint, "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_OFFLINE": False}
        for key, value in (settings | {"HF_HUB_CACHE": str(tmp_path / "cache")}).items():
            monkeypatch.setattr(constants, key, value)
        monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", endpoint)
        monkeypatch.setattr(transformers.utils.hub, "_hf_api", None, raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield requests
        server.shutdown()


def test_bin_weights_are_downloaded_once_with_a_bar_and_not_converted(folder, asked, monkeypatch, capsys):
    rewrite(folder, name="pytorch_model.bin")
    converted = []
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", lambda name, **_: converted.append(name))
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert load("ada/open").config["hub_name"] == "ada/open"
    assert sum(method == "GET" and path.endswith((".bin", ".safetensors")) for method, path in asked) == 1
    assert not converted
    assert "DISABLE_SAFETENSORS_CONVERSION" not in os.environ
    shown = capsys.readouterr().err
    assert "pytorch_model.bin" in shown
    assert "Loading weights" not in shown


def test_a_copy_of_a_repository_is_not_taken_for_it(folder, asked):
    load("ada/open").model.save_pretrained(shutil.copytree(folder, "copy"))
    assert "hub_name" not in load("copy").config


def test_a_damaged_download_is_named(folder, asked, tmp_path):
    os.truncate(folder / "model.safetensors", 100)
    assert re.search(f"{tmp_path}/cache/.*model.safetensors is cut short", refusal("ada/open"))


@pytest.mark.parametrize("open_it", [load, Solver.from_pretrained])
@pytest.mark.parametrize("kind", ["private", "gated"])
def test_a_model_that_needs_a_login_says_so(asked, open_it, kind):
    with pytest.raises(InputError, match=f"ada/{kind}.* is {kind}.*hf auth login"):
        open_it(f"ada/{kind}")
    assert asked
