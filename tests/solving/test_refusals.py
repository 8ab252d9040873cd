"""Texts that get no answer, and answers that are marked as unsure."""

import json
import string
from dataclasses import replace
from pathlib import Path

import pytest
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from esib_fast import Solver
from esib_fast.data import load_dataset, make_problem
from esib_fast.encoder import ProblemTokenizer
from esib_fast.solving.questions import asks_nothing
from esib_fast.solving.readability import cannot_read

MODEL = Path(__file__).parents[1] / "saved" / "esib"
STORY = "Ada has 31 pears and gives 4 away."
TEXT = f"{STORY} How many are left?"
RUSSIAN = "У Ани было 12 груш, и 5 она отдала. Сколько осталось?"
CHINESE = "小明有12个苹果，又买了5个，一共有多少个？"


@pytest.fixture(scope="module")
def solver():
    return Solver.from_pretrained(MODEL, "cpu")


@pytest.mark.parametrize(
    "text",
    [
        *("how many is 3 and 4", "What is 15% of 80?", "what's half of 18", "A rug is 4 m by 3 m. Find its area."),
        *("15% of 80", "12 + 5", "12 + 5 = ?", "twelve plus five", "5 km in m", "average of 3, 5, 7", "Double 8"),
        "Nine less five",
        *("Take 5 from 9.", "Deduct 5 from 9.", "Combine 3 and 4.", "Share 24 sweets equally among 6 children."),
        *(f"{STORY} She now has ____ pears.", f"{STORY} Pears left?", f"{STORY} The number left is"),
        "Three pens cost $6. Work out the cost of one.",
        "A coat costs $60 and is 20% off. What does it cost now",
        "A car goes 60 km in 2 hours. At what speed does it travel?",
        "Using the 4 scores 3, 5, 7 and 9, calculate the mean.",
        "A late book costs $2 a day. Cora is 13 days late. What is her fine?",
        "One number is 9 less than another . Their sum is 27 .",
        *(
            CHINESE,
            "12加5",
            "80的15%",
            "小明有12个苹果，吃了5个，还剩（ ）个。",
            "长5宽3，求面积．",
            "3个5的和是",
        ),
        *(RUSSIAN, "Сложи 3 и 4.", "Berechne die Summe von 3 und 4.", "Was ist 3 mal 4?", "Dodaj 3 do 4."),
        *("Un rectangle mesure 3 m sur 4 m. Donne son aire.", "3と4を足しなさい。", "اجمع 3 و 4"),
    ],
)
def test_texts_that_ask(text):
    assert not asks_nothing(make_problem(text))


@pytest.mark.parametrize(
    "text",
    [
        *(STORY, "Page 3 of 4", "12 5", "Sam ate 3 cookies. Ben ate 4 cookies.", "15% of 80 students are boys."),
        *("小明有12个苹果，吃了5个。", "小明有12个苹果，吃了5个。他叫什么名字？"),
        *(
            f"{STORY} {question}"
            for question in (
                *("What day is it?", "What a day!", "What is the capital of France?", "What colour are the pears?"),
                *("What does Ada like?", "Why is she sad?", "Who has more?", "Is it raining?", "How are you?"),
                "Tell me a joke.",
            )
        ),
    ],
)
def test_texts_that_ask_for_no_number(text):
    assert asks_nothing(make_problem(text))


@pytest.mark.parametrize(("name", "most"), [("math23k", 0), ("mawps-fold0", 1), ("svamp", 0), ("draw1k", 2)])
def test_public_test_problems_ask(data_folder, name, most):
    assert sum(map(asks_nothing, load_dataset(name).test)) <= most


def word_pieces():
    """As BERT's English vocabulary, it spells Russian and knows a few Chinese characters."""
    letters = string.ascii_lowercase + "".join(map(chr, range(ord("а"), ord("я") + 1)))
    pieces = ["[CLS]", "[SEP]", "[UNK]", *string.punctuation, *"小明有一", *letters, *(f"##{one}" for one in letters)]
    tokenizer = Tokenizer(models.WordPiece({piece: at for at, piece in enumerate(pieces)}, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    return tokenizer


def byte_pairs():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=["[CLS]", "[SEP]"], initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([TEXT], trainer)
    return tokenizer


@pytest.mark.parametrize("make", [word_pieces, byte_pairs])
def test_another_script_cannot_be_read_but_a_name_or_an_emoji_can(make):
    stock = make()
    stock.post_processor = processors.BertProcessing(("[SEP]", 1), ("[CLS]", 0))
    tokenizer = ProblemTokenizer(stock)
    foreign = [CHINESE, "12加5等于多少？", RUSSIAN, "Сложи 12 и 5."]
    odd = [
        "李华 has 12 and eats 5. How many left?",
        "Дмитрий has 12, Анастасия 5. Total?",
        "12 🍎 + 5 🍎",
        "2π × 5",
    ]
    problems = list(map(make_problem, foreign + odd))
    read = zip(problems, tokenizer.encode(problems, [[0, 0]] * len(problems)), strict=True)
    assert [one.text for one, tokens in read if cannot_read(tokenizer, one.text, tokens)] == foreign


@pytest.mark.parametrize(("more", "unread"), [("", 3), ("多个何", 0)])
def test_stray_characters_in_a_large_vocabulary_are_no_language(more, unread):
    stock = word_pieces()
    stock.add_tokens([*"加和のとは人", *more, *(f"word{number}" for number in range(20_000))])
    stock.post_processor = processors.BertProcessing(("[SEP]", 1), ("[CLS]", 0))
    tokenizer = ProblemTokenizer(stock)
    problems = list(map(make_problem, ["12加5", "12と5の和は?", "12人と5人", "小明 has 12 and eats 5. How many left?"]))
    read = zip(problems, tokenizer.encode(problems, [[0, 0]] * len(problems)), strict=True)
    assert [one for one, tokens in read if cannot_read(tokenizer, one.text, tokens)] == problems[:unread]


@pytest.mark.parametrize(("text", "cause"), [(STORY, "the text asks for no number"), (RUSSIAN, "cannot read the text")])
def test_a_model_without_checks_refuses_unless_it_is_to_guess(solver, cli, text, cause):
    (refused,) = solver.solve(text)
    assert (refused.answers, cause in refused.error) == ([], True)
    assert solver.evaluate([{"text": text, "answer": 27}])["refused"] == 1
    guessed = json.loads(cli("solve", MODEL, text, "--guess", "--json")[1])
    assert (len(guessed["answers"]), guessed["unsure"], cause in guessed["doubts"][0]) == (1, True, True)


def test_a_model_without_checks_marks_an_unsure_answer(cli, monkeypatch):
    record = json.loads(cli("solve", MODEL, TEXT, "--json")[1])
    assert (record["unsure"], record["doubts"]) == (False, [])
    assert cli("solve", MODEL, TEXT)[1] == "x = 31 - 4 = 27\n"
    monkeypatch.setattr("esib_fast.prediction.solution.SURE", record["confidence"] + 1e-3)
    assert cli("solve", MODEL, TEXT)[1].startswith("x = 31 - 4 = 27  (unsure: confidence 0.")


def test_a_text_that_is_in_doubt_has_an_unsure_answer_at_any_confidence(solver):
    doubt = "'31' can be read in two ways"
    problems = [make_problem(TEXT), replace(make_problem(TEXT), doubts=(doubt,))]
    sure, doubted = solver.solve(problems)
    assert (sure.unsure, doubted.unsure, doubted.doubts, doubted.answers) == (False, True, [doubt], [27])
    kept, withheld = solver.solve(problems, min_confidence=0.01, top=3)
    assert (kept.answers, withheld.answers, withheld.alternatives) == ([27], [], [])
    assert withheld.error == f"abstained: {doubt}"
