"""The remembered words, against the tokenizer on whole stretches."""

import json
import pickle
from functools import cache

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st
from small_models import PROBLEMS

from esib_fast.data import make_problem
from esib_fast.encoder import ProblemTokenizer, words

PARTS = [*" ,.?!'`\"$%-/(\n\té3中\x01", "  ", " ", " ", "''", "'s", "Tom", " apples", "12", " xqzv", "[SEP]", "</s>"]
TEXTS = st.lists(st.sampled_from(PARTS), max_size=14).map("".join)


@cache
def tokenizers(name):
    if name == "scratch":
        as_json = ProblemTokenizer.from_problems(PROBLEMS).to_json()
    else:
        try:
            as_json = transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer.to_str()
        except OSError:
            pytest.skip(f"{name} cannot be downloaded")
    fast, plain = (ProblemTokenizer.from_json(as_json) for _ in range(2))
    plain._words = None
    return fast, plain


@pytest.mark.parametrize(
    "name",
    ["scratch", "roberta-base", "albert-base-v2", "sentence-transformers/all-MiniLM-L6-v2"],
    ids=lambda name: name if name == "scratch" else f"pretrained {name}",
)
@given(texts=st.lists(TEXTS, min_size=1, max_size=4))
def test_remembering_words_changes_no_token(name, texts):
    fast, plain = tokenizers(name)
    problems = [make_problem(f"{text} 7 a{text}") for text in texts]
    ids = [[1] * len(problem.quantities) for problem in problems]
    assert fast.encode(problems, ids, True) == plain.encode(problems, ids, True)
    assert fast._words


@pytest.mark.parametrize(
    "change",
    [
        {"pre_tokenizer": None},
        {"pre_tokenizer": {"type": "Metaspace"}},
        {"normalizer": {"type": "Replace", "pattern": {"String": "a b"}}},
        {"added_tokens": [{"content": "New York", "special": False, "lstrip": False, "rstrip": False}]},
    ],
)
def test_a_tokenizer_that_may_look_across_spaces_is_left_alone(change):
    description = json.loads(tokenizers("scratch")[0].to_json())
    assert words.splits_at_spaces(description)
    assert not words.splits_at_spaces(description | change)


def test_the_memory_is_bounded_and_goes_on_learning(monkeypatch):
    monkeypatch.setattr(words, "_MOST_WORDS", 5)
    tokenizer = ProblemTokenizer.from_problems(PROBLEMS)
    assert tokenizer.encode(PROBLEMS) == tokenizers("scratch")[1].encode(PROBLEMS)
    for word in "abcdefghijkl":
        tokenizer.encode([make_problem(word * 3)])
        assert word * 3 in tokenizer._words
        assert len(tokenizer._words) <= 5


def test_a_pickled_tokenizer_still_reads_special_tokens_as_text():
    tokenizer, problems = ProblemTokenizer.from_problems(PROBLEMS), [make_problem("Add 3 [SEP] and 4.")]
    tokenizer._tokenizer.add_special_tokens(["[SEP]"])
    assert pickle.loads(pickle.dumps(tokenizer)).encode(problems) == tokenizer.encode(problems)
