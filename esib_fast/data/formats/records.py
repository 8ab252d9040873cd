"""From a record's fields to a `Problem`, and back to the canonical record."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from esib_fast.algebra import Equation, evaluate, explicit_expression, fill_slots, gold_agrees, json_number, to_infix
from esib_fast.algebra.readings import settle_equation
from esib_fast.data.characters import COLOUR_CODE
from esib_fast.data.formats.answers import DoubtfulAnswer, as_written, read_answers, written_answers
from esib_fast.data.formats.equations import Label, from_solution, label_text, read_label, without_result
from esib_fast.data.formats.fields import Record
from esib_fast.data.formats.placeholders import PLACEHOLDER, bind_numbered, fill_text, read_postfix, read_prefix
from esib_fast.data.formats.remainders import Division, asks_for_remainder, quotient_and_remainder
from esib_fast.data.numbers.doubts import NEEDS_WORDS, Ambiguity, known_values, settle
from esib_fast.data.numbers.quantities import find_quantities, read_text
from esib_fast.data.problem import Problem, Quantity
from esib_fast.errors import InputError

_SURROGATE = re.compile("[\ud800-\udfff]")
_TIGHT_SLASH = re.compile(r"(?<=\d)/")
_ASKS_FOR_RATIO = re.compile(r"\b(?:ratio|odds)\b|的比是|之比|最简.{0,3}比", re.IGNORECASE)


def make_problem(
    text: str, equation: str | Sequence[str] | None = None, answer: Any = None, *, id: str = "", words: bool = True
) -> Problem:
    """A problem from its parts. Bad content never raises: it sets `error`, and `text_error` if it is in the text."""
    return from_record(Record(0, {"text": text, "equation": equation, "answer": answer}), id, "", words)


def from_record(record: Record, default_id: str, source: str, words: bool) -> Problem:
    values = record.values
    stated_id = values.get("id")
    id = (_printable(stated_id.strip()[:200]) if isinstance(stated_id, str) else "") or default_id
    text, text_error, answer_error, equation_error = "", record.fault, None, None
    quantities: tuple[Quantity, ...] = ()
    answers: tuple[Fraction, ...] = ()
    equations: tuple[Equation, ...] = ()
    doubts = _stored_doubts(values["doubts"], words) if "doubts" in values else ()
    try:
        answers = read_answers(values.get("answer"))
        answers = as_written(answers, record.columns) if isinstance(values.get("numbers"), list) else answers
    except InputError as error:
        answer_error = error
    try:
        if not text_error:
            text, marks = _text(values)
            # The published set-ups read the files that point at their numbers.
            quantities, ambiguities = read_text(text, words, idioms=marks is not None or _is_postfix(values))
    except InputError as error:
        text_error = str(error)
    both = () if answers else quotient_and_remainder(values.get("answer"))
    try:
        if not text_error:
            (equations, result), undecided = _label(values, text, marks, quantities, ambiguities, answers or both)
            answers, doubts = answers if answers or answer_error else result, doubts + undecided
    except InputError as error:
        equation_error = error
    if not text_error and ambiguities:
        numbers = [quantity.value for quantity in quantities]
        known = known_values(equations, numbers) | _stated_numbers(values.get("numbers"))
        settled, doubts = settle(quantities, ambiguities, known, answers, doubts)
        quantities, equations = settled, equations if settled == quantities else fill_slots(equations, numbers)
    try:
        if (expression := explicit_expression(equations)) is not None:
            evaluate(expression, [quantity.value for quantity in quantities])  # refuses 1/0 and 9^9^9^9
    except InputError as error:
        equation_error = error
    if both and not equation_error and (label := _in_two_parts(equations, quantities, both)):
        equations, answers, answer_error = label, both, None
    if isinstance(answer_error, DoubtfulAnswer):
        answers = _answers_if_confirmed(values["answer"], text, equations, quantities)
        answer_error = None if answers else answer_error
    causes = {"equation": equation_error, "answer": answer_error}
    label_error = "; ".join(f"{part}: {cause}" for part, cause in causes.items() if cause) or record.label_fault
    stored = values.get("error")
    fault = _printable(stored) if isinstance(stored, str) and stored else text_error or label_error
    parts = id, text, quantities, equations, answers, source, record.line, fault, text_error and fault, record.columns
    return Problem(*parts, doubts=doubts)


def reread(problem: Problem, words: bool) -> Problem:
    """The problem with its numbers read under this `words` setting, whichever it was made with."""
    if problem.text_error:
        return problem
    try:
        quantities, ambiguities = read_text(problem.text, words)
        if problem.quantities != quantities and problem.quantities == find_quantities(problem.text, words, idioms=True):
            quantities = problem.quantities
    except InputError as error:
        return replace(problem, error=str(error), text_error=str(error))
    doubts = _stored_doubts(problem.doubts, words)
    if ambiguities:
        known = known_values(problem.equations, problem.values) or set(problem.values)
        quantities, doubts = settle(quantities, ambiguities, known, problem.answers, doubts)
    if quantities != problem.quantities:
        problem = replace(problem, quantities=quantities, equations=fill_slots(problem.equations, problem.values))
    return problem if doubts == problem.doubts else replace(problem, doubts=doubts)


def canonical_record(problem: Problem) -> dict[str, Any]:
    """The problem as `data convert` writes it. Any reader of this package reads it back."""
    values = problem.values
    record = {
        "id": problem.id,
        "text": problem.text,
        "numbers": [str(value) for value in values],
        # A fraction reads back as a division, so it is spaced like one.
        "equations": [_TIGHT_SLASH.sub(" / ", to_infix(equation, values)) for equation in problem.equations],
        "answers": [json_number(answer) for answer in problem.answers],
    }
    record |= written_answers(problem.answers) | ({"doubts": list(problem.doubts)} if problem.doubts else {})
    return record | {"error": problem.error} if problem.error else record


def _printable(text: str) -> str:
    return str(text) if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _stored_doubts(stored: Any, words: bool) -> tuple[str, ...]:
    doubts = [_printable(one) for one in stored if isinstance(one, str)] if isinstance(stored, list | tuple) else ()
    return tuple([doubt for doubt in doubts if not (words and doubt.endswith(NEEDS_WORDS))])


def _stated_numbers(numbers: Any) -> set[Fraction]:
    try:
        return set(read_answers(numbers.split() if isinstance(numbers, str) and "[" not in numbers else numbers))
    except InputError:
        return set()


def _text(values: dict[str, Any]) -> tuple[str, dict[int, Quantity] | None]:
    """The text, and the places of its numbers if it had placeholders for them."""
    text, body, numbers = values.get("text"), values.get("body"), values.get("numbers")
    if text is not None and not isinstance(text, str):
        raise InputError(f"the text is a {type(text).__name__}, not a string; give each problem a record of its own")
    text = text or ""
    if isinstance(body, str) and body.strip() not in text:
        text = f"{body.strip()} {text.strip()}"
    if not text.strip():
        raise InputError("the text is empty")
    if not text.isascii() and _SURROGATE.search(text):
        raise InputError("the text has characters that were lost to a wrong encoding; save it again as UTF-8")
    if isinstance(numbers, str) and PLACEHOLDER.search(text):
        return fill_text(text.strip(), numbers)
    return COLOUR_CODE.sub("", text) if "\x1b" in text else str(text), None


def _label(
    values: dict[str, Any],
    text: str,
    marks: dict[int, Quantity] | None,
    quantities: Sequence[Quantity],
    ambiguities: Sequence[Ambiguity],
    answers: Sequence[Fraction],
) -> tuple[Label, tuple[str, ...]]:
    """The label and its doubts."""
    numbers = sure = [quantity.value for quantity in quantities]
    if _is_postfix(values):
        return (read_postfix(values["equation"], values["numbers"], text, quantities), ()), ()
    if (label := label_text(values.get("equation"))) is None:
        return (from_solution(values.get("answer"), numbers, answers), ()), ()
    if marks is not None:
        return without_result(read_prefix(label, marks, quantities)), ()
    if ambiguities:  # a doubtful reading of the text is no evidence for the same one of the equation
        sure = [one.value for one in quantities if not any(each.doubtful and one in each.taken for each in ambiguities)]
    read = partial(read_label, numbers=numbers, answers=answers, asks_for_remainder=lambda: asks_for_remainder(text))
    label, doubts = settle_equation(label, read, sure, answers)
    equations, result = read(label)
    return (bind_numbered(equations, values.get("numbers"), text, quantities), result), doubts


def _is_postfix(values: dict[str, Any]) -> bool:
    label = values.get("equation")
    return isinstance(label, list) and bool(label) and isinstance(label[0], list) and "numbers" in values


def _in_two_parts(
    equations: tuple[Equation, ...], quantities: Sequence[Quantity], both: tuple[Fraction, ...]
) -> tuple[Equation, ...]:
    """The answer `3 r2` is two answers if the equations give them, as those of `11/3` do."""
    parts = division.both if (division := Division.of(equations)) else equations
    return parts if parts and gold_agrees(parts, [one.value for one in quantities], both) else ()


def _answers_if_confirmed(
    stated: Any, text: str, equations: Sequence[Equation], quantities: Sequence[Quantity]
) -> tuple[Fraction, ...]:
    """`7:12` is a ratio and `2-5` a difference after all if the equation gives that, or the text asks for a ratio."""
    try:
        answers = read_answers(stated, as_arithmetic=True)
    except InputError:
        return ()
    if str(stated).count(":") == 1 and _ASKS_FOR_RATIO.search(text):
        return answers
    return answers if equations and gold_agrees(equations, [one.value for one in quantities], answers) else ()
