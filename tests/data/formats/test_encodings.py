"""Encodings: detected, named, and on standard input."""

import gzip
import io
import json
import os
import sys

import pytest

from esib_fast.data import iter_problems, read_problems
from esib_fast.errors import InputError

CHINESE = "小明有3个苹果，又买了4个，一共几个？"
OTHER_ENCODINGS = [
    ("У Маши было 3 яблока.", "cp1251"),
    ("りんごが3個あります。", "shift_jis"),
    ("Renée has 3 cafés.", "mac_roman"),
]


@pytest.mark.parametrize(
    ("text", "legacy"),
    [
        ("Tom’s bag has 3 × 4 pens.", "cp1252"),
        ("Ann’s 3 pens", "cp1252"),
        ("Zoë has £4.", "cp1252"),
        ("Jürgen hat 5 Äpfel und ißt 2. Wie viele bleiben übrig?", "cp1252"),
        ("Ann eats ½ of 8 pies.", "cp1252"),
        ("12 × 4 = ?", "cp1252"),
        ("3×4×5", "cp1252"),
        ("Elle dit «\xa0À 3\xa0°C\xa0»……… et il a été créé 4 fois.", "cp1252"),
        ("小明有3個蘋果，吃了一個，還剩下多少個？", "big5"),
        (CHINESE, "gb18030"),
        ("3加4等于几？", "gb18030"),
    ],
)
def test_a_file_of_one_line(write, text, legacy):
    for encoding in "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", legacy:
        assert [problem.text for problem in read_problems(write(text + "\n", encoding=encoding))] == [text], encoding


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16-le"])
def test_the_sample_never_ends_inside_a_character(write, encoding):
    for shift in range(4):
        texts = ["a" * shift + CHINESE] + [CHINESE * 20] * 300
        assert [problem.text for problem in read_problems(write("\n".join(texts), encoding=encoding))] == texts


@pytest.mark.parametrize("text", ["Ann has 3 pens \ufffd and 4.", "Tom\ufffds caf\ufffd has 3 cups and 4 plates."])
def test_a_replacement_character_is_valid_utf_8(write, text):
    assert [problem.text for problem in read_problems(write(text))] == [text]


@pytest.mark.parametrize(
    "text", ["12 × 4 = ?", "Add ½ and ¾.", "3×4=？", "8 ÷ 2", "5²", "OTTO hat 3 Äpfel.", "BM zahlt 3 €.", "5", "£5"]
)
@pytest.mark.parametrize("end", ["", "\n"])
def test_valid_utf_8_is_read_as_such(read, caplog, text, end):
    assert ([problem.text for problem in read(text + end)], caplog.text) == ([text], "")


@pytest.mark.parametrize("name", ["Ann", "Zoë"])
def test_colour_codes(read, caplog, name):
    [problem] = read(f"\x1b[1m\x1b[32m{name}\x1b[0m: \x1b[31m3\x1b[0m + \x1b[31m4\x1b[0m\n")
    assert (problem.text, caplog.text) == (f"{name}: 3 + 4", "")


@pytest.mark.parametrize(
    ("text", "encoding"), [("Zoë has £4.", "utf-8"), ("Zoë has £4.", "cp1252"), (CHINESE, "gb18030")]
)
def test_one_line_with_accents_late_in_a_large_file(write, text, encoding):
    plain = json.dumps({"text": "Add 3 and 4.", "note": "plain words " * 400}) + "\n"
    path = write(plain * 100 + f'{{"text": "{text}"}}\n' + plain * 20, encoding=encoding)
    assert read_problems(path)[100].text == text


@pytest.mark.parametrize(("text", "encoding"), OTHER_ENCODINGS)
def test_a_named_encoding(write, text, encoding):
    for content in text.encode(encoding), gzip.compress(text.encode(encoding)):
        assert [problem.text for problem in read_problems(write(content), encoding=encoding)] == [text]


@pytest.mark.parametrize(
    "content",
    [text.encode(encoding) for text, encoding in OTHER_ENCODINGS] + ["Zoë paid €3.\n".encode() + b"Zo\xeb has 4.\n"],
    ids=range(4),
)
def test_a_doubtful_encoding_is_never_silent(cli, write, caplog, content):
    _, _, err = cli("data", "convert", write(content))
    assert "--encoding" in err + caplog.text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("У Маши 3 яблока.", "cp1251"),
        ('{"question": "Сложи 3 и 4", "answer": 7}', "cp1251"),
        ("Сколько будет 3 плюс 4?", "koi8-r"),
        ("Πόσο κάνει 3 και 4;", "cp1253"),
        ("りんごが3こあります。", "shift_jis"),
        ("Реши: 12 + 5", "cp1251"),
        ("사과가 3개 있습니다. 4개를 샀습니다.", "cp949"),
    ],
)
def test_another_script_is_not_taken_for_windows_1252(read, text, encoding):
    with pytest.raises(InputError, match="give --encoding"):
        read(text.encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-9", "zlib", "rot13"])
def test_a_name_that_is_no_encoding(read, encoding):
    with pytest.raises(InputError, match=f"cannot be read as '{encoding}'"):
        read("Add 3.", encoding=encoding)


def test_a_byte_that_does_not_fit(read):
    with pytest.raises(InputError, match="line 2: byte 0xeb is not utf-8"):
        read(b"Ann has 3.\nZo\xeb has 4.\n", encoding="utf-8")


def test_standard_input(monkeypatch):
    def piped(content, **options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        return read_problems("-", **options)[0].text

    assert piped("12×4=".encode()) == piped(gzip.compress("12×4=".encode())) == "12×4="
    assert piped(CHINESE.encode("gb18030")) == piped(CHINESE.encode("utf-16")) == CHINESE
    with pytest.raises(InputError, match=r"standard input, line 1: .* --encoding"):
        piped(CHINESE.encode("gb18030"), encoding="utf-8")


def test_a_line_on_a_pipe_is_decoded_before_the_next_arrives(monkeypatch):
    reading, writing = os.pipe()
    with open(reading) as source, open(writing, "wb", buffering=0) as sink:
        monkeypatch.setattr(sys, "stdin", source)
        problems = iter_problems("-")
        for text in "Add 3 and 4.", "12 × 4 = ?", CHINESE:
            sink.write(f"{text}\n".encode())
            assert next(problems).text == text


@pytest.mark.parametrize("command", ["data convert", "augment --rule 1"])
def test_the_option(cli, write, command):
    text, encoding = OTHER_ENCODINGS[0]
    out = cli(*command.split(), write(text, encoding=encoding), "--encoding", encoding)[1]
    assert json.loads(out)["text"] == text


def test_a_text_with_a_replacement_character_is_read(read):
    text = "Tom\ufffds caf\ufffd has 3 cups and 4 plates. How many things are there?"
    [problem] = read(f"text,equation\n{text},3+4\n")
    assert (problem.text, problem.values, problem.error) == (text, (3, 4), None)
