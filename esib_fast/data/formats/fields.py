"""Records as files hold them, and which of their fields are the text, the equation, the answer and the id."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from esib_fast.data.formats.columns import Columns
from esib_fast.data.formats.texts import holds_problem, is_story_of, mask_fault, with_numbered_masks
from esib_fast.errors import InputError

# For each role its usual names, the preferred first. Case, spaces and punctuation do not count.
_NAMES = {
    "text": "originaltext text squestion question problem problemtext questiontext wordproblem mathproblem"
    " segmentedtext 题目 问题 题干 应用题",
    "equation": "equation equations lequations formula formulas expression expr annotatedformula"
    " 方程 方程式 算式 列式 公式 表达式",
    "answer": "ans answer answers lsolutions finalanswer answernumber result solutions solution"
    " golden gold goldanswer correctanswer groundtruth 答案 结果",
    "id": "id iindex problemid questionid qid uid index no 编号 序号 题号",
    "body": "body story context",
    "numbers": "numbers",
    "doubts": "doubts",
    "options": "options choices",
    "correct": "correct",
}
# The names that sets for language models use. They may mean anything, so they count only for want of the above.
_VAGUE_NAMES = {"text": "query input inputs prompt instruction", "answer": "target targets response output completion"}
_OPTION = re.compile(r"(?<![^\s\['\"])([a-eA-E]) ?\) ?")
_AROUND_OPTION = re.compile(r"\A(?:rs ?\.?|s \.)|%", re.IGNORECASE)  # MathQA's formulas give 38 for "38 %"
ROLES = ("text", "equation", "answer", "id")

FieldNames = tuple[tuple[str, str], ...]  # the user's own names, as (role, name)


@dataclass(slots=True)
class Record:
    """A row or an object by role, or else the `fault` that kept it from being read.

    `label_fault` says why its equation or answer was left out.
    """

    line: int
    values: dict[str, Any] = field(default_factory=dict)
    fault: str | None = None
    label_fault: str | None = None
    sheet: str = ""
    columns: Mapping[str, Any] = field(default_factory=dict)


def check_fields(fields: Mapping[str, str] | None) -> FieldNames:
    for role in fields or {}:
        if role not in ROLES:
            raise InputError(f"unknown field {role!r}: the fields are {', '.join(ROLES)}")
    return tuple((fields or {}).items())


def _simplify(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


@lru_cache(maxsize=64)
def match_fields(names: tuple[str, ...], own_names: FieldNames) -> dict[str, int]:
    """For each role that `names` fill, the index of its name. `own_names` replace the usual ones."""
    simple = [_simplify(name) for name in names]
    roles: dict[str, int] = {}
    for role, name in own_names:
        if name in names:
            roles[role] = names.index(name)
        elif _simplify(name) and _simplify(name) in simple:
            roles[role] = simple.index(_simplify(name))

    def assign(role: str, usual: str) -> None:
        free = (simple.index(name) for name in usual.split() if name in simple)
        index = next((index for index in free if index not in roles.values()), None)
        if role not in roles and role not in dict(own_names) and index is not None:
            roles[role] = index

    if "applied" in simple:  # as `augment` writes it, beside the equations that it has rewritten
        assign("equation", "augmented")
    for role, usual in _NAMES.items():
        assign(role, usual)
    assign("text", _VAGUE_NAMES["text"])
    if "equation" not in roles or is_vague(names[roles["text"]] if "text" in roles else ""):
        assign("answer", _VAGUE_NAMES["answer"])
    # Only a question has its story in another field.
    if "body" in roles and "text" in roles and (simple[roles["text"]] != "question" or "text" in dict(own_names)):
        del roles["body"]
    return roles


def is_vague(name: str) -> bool:
    """Whether a name for the text may just as well mean something else."""
    return _simplify(name) in _VAGUE_NAMES["text"].split()


def named_record(line: int, names: tuple[str, ...], cells: Sequence[Any], own_names: FieldNames) -> Record:
    """A row or an object, whose `cells` go by `names`."""
    roles = match_fields(names, own_names)
    if "text" in roles and "text" not in dict(own_names) and len(text_fields(names)) > 1:
        roles = roles | _text_roles(names, cells, roles)
    values = {role: cells[index] for role, index in roles.items() if index < len(cells)}
    options, correct = values.pop("options", None), values.pop("correct", None)
    if "answer" not in values and isinstance(correct, str) and isinstance(options, str | list):
        values["answer"] = _correct_option(
            options if isinstance(options, str) else " ".join(map(str, options)), correct
        )
    values = with_numbered_masks(values)
    return Record(line, values, mask_fault(values), columns=Columns(names, cells, roles.get("text")))


@lru_cache(maxsize=64)
def text_fields(names: tuple[str, ...]) -> dict[int, str]:
    """The fields that may hold the text, the preferred first, each with its simplified name."""
    simple = [_simplify(name) for name in names]
    usual = _NAMES["text"].split()
    if "sources" in simple:  # Dolphin's `original_text` is the raw post, and its `text` the problem in it.
        usual.insert(0, "text")
    if set(usual).isdisjoint(simple):
        usual = _VAGUE_NAMES["text"].split()
    return {index: name for name in usual for index, own in enumerate(simple) if own == name}


def _text_roles(names: tuple[str, ...], cells: Sequence[Any], roles: dict[str, int]) -> dict[str, int]:
    """Which of several fields holds this record's text, and which the story before it, if they are two."""
    fields, numbers = text_fields(names), roles.get("numbers", len(cells))
    listed = cells[numbers] if numbers < len(cells) else None
    texts = [index for index in fields if index < len(cells) and holds_problem(cells[index], listed)]
    question = next((index for index in texts if fields[index] in ("question", "questiontext", "问题")), None)
    if question is not None and "body" not in roles:
        for index in texts:
            if index != question and is_story_of(cells[index], cells[question]):
                return {"text": question, "body": index}
    return {"text": texts[0]} if texts else {}


def _correct_option(options: str, letter: str) -> str | None:
    """The answer of a multiple choice, which MathQA writes as `a ) 38 , b ) rs . 400` and `b`."""
    _, *parts = _OPTION.split(options)
    for label, option in reversed(list(zip(parts[::2], parts[1::2], strict=True))):
        if label.lower() == letter.strip().lower():
            return _AROUND_OPTION.sub("", option.strip(" ,'\"]")).strip()
    return None


def describe_missing(role: str, names: Iterable[str], own_names: FieldNames) -> str:
    shown = ", ".join(repr(name[:40]) for name in list(names)[:12]) or "none"
    if role in dict(own_names):
        return f"there is no field {dict(own_names)[role]!r} for the {role}; the fields are {shown}"
    return f"no field holds the {role} (the fields are {shown}); name it with --field {role}=NAME"
