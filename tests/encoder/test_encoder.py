"""The padding-free encoder against the stock model, and the tokenizer."""

import json

import pytest
import torch
from small_models import small_ept, small_model, stock_copy
from torch.testing import assert_close

from esib_fast import InputError
from esib_fast.data import make_problem
from esib_fast.encoder import Encoder, PackedTokens, ProblemTokenizer, load_encoder
from esib_fast.esib.recipe import EsibRecipe
from esib_fast.ops.rows import dropout

SMALL = {"vocab_size": 50, "hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 30}
TEXTS = [[5, 9, 30, 7, 11, 6], [5, 6], [5, 40, 41, 42, 43, 44, 45, 46, 6]]


def small_encoder(model_type, **settings):
    torch.manual_seed(0)
    config = {"model_type": model_type, "max_position_embeddings": 20, "initializer_range": 0.3}
    return Encoder.from_config(config | SMALL | settings)


@pytest.mark.parametrize(
    ("model_type", "first_position"),
    [
        ("bert", 0),
        ("roberta", 2),
        ("xlm-roberta", 2),
        ("albert", 0),
        ("electra", 0),
        ("mpnet", None),
        ("convbert", None),
    ],
)
def test_states_and_gradients_equal_the_padded_model(torch_device, model_type, first_position):
    # ConvBERT's usual 768 wide embeddings would give states so large that the softmax magnifies any rounding.
    sizes = {"num_attention_heads": 4, "embedding_size": 16} if model_type == "convbert" else {}
    encoder = small_encoder(model_type, **sizes)
    assert (encoder.first_position, encoder.is_lean) == (first_position, first_position is not None)
    stock, encoder = stock_copy(encoder), encoder.to(torch_device)
    ids = torch.tensor([text + [stock.config.pad_token_id] * (9 - len(text)) for text in TEXTS])
    mask = ids != stock.config.pad_token_id
    expected = stock(input_ids=ids, attention_mask=mask.long()).last_hidden_state[mask]
    states = encoder(PackedTokens.build(TEXTS, torch_device)).cpu()
    assert_close(states, expected, atol=3e-5, rtol=1e-4)
    with torch.inference_mode():
        assert_close(encoder(PackedTokens.build(TEXTS, torch_device)).cpu(), expected, atol=3e-5, rtol=1e-4)

    direction = torch.randn_like(expected)
    own, theirs = (
        torch.autograd.grad((x * direction).mean(), list(model.parameters()), materialize_grads=True)
        for x, model in ((states, encoder.model), (expected, stock))
    )
    assert_close(own, theirs, atol=3e-5, rtol=1e-3, check_device=False)


def test_a_saved_configuration_cannot_name_code():
    named = {
        "auto_map": {"AutoModel": "absent.Model"},
        "attn_implementation": "absent",
        "_attn_implementation": "absent",
    }
    assert small_encoder("bert", **named).config == small_encoder("bert").config


def test_a_model_with_local_attention_runs_padded():
    ids = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 0)
    assert small_encoder("modernbert", **ids).first_position is None


@pytest.mark.parametrize("model_type", ["bert", "roberta", "mpnet"])
def test_a_text_of_the_longest_length_runs(model_type):
    encoder = small_encoder(model_type)
    tokens = PackedTokens.build([[5] * encoder.max_tokens] * 3, torch.device("cpu"))
    assert encoder(tokens).shape == (3 * (20 if model_type == "bert" else 18), 24)


@pytest.mark.parametrize("where", ["hidden_dropout_prob", "attention_probs_dropout_prob"])
def test_dropout_spreads_the_states_as_the_stock_model_does(where):
    encoder = small_encoder("bert", **{"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, where: 0.2}).train()
    stock, copies = stock_copy(encoder).train(), 1500
    with torch.no_grad():
        packed = encoder(PackedTokens.build([TEXTS[0], TEXTS[2]] * copies, torch.device("cpu")))
        own, theirs = packed.view(copies, 15, -1)[:, :6], stock(torch.tensor([TEXTS[0]] * copies)).last_hidden_state
    assert_close(own.mean(0), theirs.mean(0), atol=0.12, rtol=0)
    assert own.std(0).mean().item() == pytest.approx(theirs.std(0).mean().item(), rel=0.03)


def test_dropout_passes_gradients_through_the_mask_it_drew():
    x = torch.ones(7, 3, 50).transpose(0, 1).requires_grad_()
    out = dropout(x, 0.75)
    out.sum().backward()
    assert out.unique().tolist() == [0, 4]
    assert torch.equal(x.grad, out)


def test_a_scratch_vocabulary_keeps_words_that_occur_twice():
    tokenizer = ProblemTokenizer.from_problems([make_problem("Red hens 3 个"), make_problem("red cats 4个")])
    (tokens,) = tokenizer.encode([make_problem("RED 12个 hens")], [[99]])
    assert (tokens.ids, tokens.numbers, tokens.unreadable) == ([2, 4, 99, 5, 1, 3], [[2]], 1)


def pretrained(name, layers=1):
    try:
        return load_encoder(EsibRecipe(encoder=name, encoder_layers=layers), [])
    except InputError as error:
        if not isinstance(error.__cause__, OSError):
            raise
        pytest.skip(f"{name} cannot be downloaded")


@pytest.mark.parametrize(
    ("name", "first_position"),
    [("sentence-transformers/all-MiniLM-L6-v2", 0), ("distilroberta-base", 2), ("albert-base-v2", 0)],
)
def test_pretrained_encoders_load_cut_and_read_english_but_not_chinese(name, first_position):
    encoder, tokenizer = pretrained(name)
    assert (encoder.first_position, encoder.max_tokens, encoder.config["num_hidden_layers"]) == (first_position, 512, 1)
    tokenizer = ProblemTokenizer.from_json(tokenizer.to_json())
    texts = ["Ada paid $12.50 for 3 pears [SEP] </s>" + " and so on" * 60, "商店运来120个苹果，卖出25%，还剩多少个？"]
    english, chinese = tokenizer.encode([make_problem(text) for text in texts], [[-1, -2]] * 2)
    assert [english.ids[place] for (place,) in english.numbers] == [-1, -2]
    assert english.ids.count(english.ids[-1]) == 1
    assert len(english.ids) > 180
    assert english.unreadable <= 8
    assert chinese.unreadable > 0.35 * (len(chinese.ids) - 4)


CUT_AND_WHOLE = [
    make_problem("某校 分组 ， 若 每组 7 人 ， 余 5 人 ， 则 New York 有 多少 人 ？"),
    make_problem("某校分组，若每组7人，余5人，则New York有多少人？"),
]


def test_chinese_that_is_cut_into_words_is_readable_and_can_be_joined():
    _, tokenizer = pretrained("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    cut, whole = tokenizer.encode(CUT_AND_WHOLE)
    assert (cut.unreadable, whole.unreadable) == (0, 0)
    assert len(cut.ids) > 1.3 * len(whole.ids)
    assert tokenizer.encode(CUT_AND_WHOLE, join_chinese=True) == [whole, whole]


@pytest.mark.parametrize("small", [small_model, small_ept])
@pytest.mark.parametrize("join", [False, True])
def test_a_model_joins_chinese_words_only_if_its_recipe_says_so(small, join):
    model, splitter = small(join_chinese=join), json.loads(small().tokenizer.to_json())
    splitter |= {"normalizer": None, "pre_tokenizer": {"type": "WhitespaceSplit"}}
    model.tokenizer = ProblemTokenizer.from_json(json.dumps(splitter))
    cut, whole = model.examples(CUT_AND_WHOLE, labelled=False)
    assert (cut.tokens == whole.tokens) == join


def test_an_albert_may_have_berts_vocabulary_file_but_not_none(tmp_path):
    small_encoder("albert", vocab_size=105).model.save_pretrained(tmp_path)
    recipe = EsibRecipe(encoder=str(tmp_path))
    with pytest.raises(InputError, match="a file may be missing"):
        load_encoder(recipe, [])
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(chr(0x4E00 + i) for i in range(100))]
    (tmp_path / "vocab.txt").write_text("\n".join(words), encoding="utf-8")
    _, tokenizer = load_encoder(recipe, [])
    assert tokenizer.encode([make_problem("丁丈", words=False)])[0].ids == [2, 6, 13, 3]


def test_an_encoder_that_does_not_exist_is_named(tmp_path):
    with pytest.raises(InputError, match=f"the encoder '{tmp_path}' cannot be used"):
        load_encoder(EsibRecipe(encoder=str(tmp_path)), [])
