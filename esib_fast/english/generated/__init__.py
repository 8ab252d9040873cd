"""English word problems that are generated from this project's own stories, so that the demo needs no download."""

import random
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache

from esib_fast.algebra import (
    Equation,
    EvaluationError,
    Expression,
    Number,
    Operation,
    Unknown,
    evaluate,
    leaves,
    nodes,
    substitute,
)
from esib_fast.data.numbers.quantities import find_quantities
from esib_fast.data.problem import Problem
from esib_fast.english.generated import amounts
from esib_fast.english.generated.story import Formulas, Story, formula, mentions, names, stories
from esib_fast.english.generated.wording import Cast, chosen, joined, polished

SOURCE = "generated"

_MOST_NUMBERS, _MOST_LEAVES, _DRAWS = 5, 6, 40
_X = Unknown("x")


@dataclass(frozen=True)
class _Plot:
    """What one problem says and asks, before it has values."""

    statements: Mapping[str, str]
    question: str
    given: set[str]
    target: str
    worked_out: set[str]
    expression: Expression


def generated_problems(count: int) -> list[Problem]:
    """All with different texts. An id starts with the problem's topic, and a smaller count gives the first of them."""
    rng, problems = random.Random(0), dict[str, Problem]()
    weights = [story.weight for story in stories()]
    while len(problems) < count:
        (story,) = rng.choices(stories(), weights)
        problem = tell(story, rng)
        problems.setdefault(problem.text, replace(problem, id=f"{story.topic}-{len(problems) + 1}"))
    return list(problems.values())


def tell(story: Story, rng: random.Random) -> Problem:
    """One problem from a story."""
    while True:
        cast = Cast(story.words, rng)
        derived = {name: part for name, part in story.parts.items() if not part.is_drawn}
        formulas = Formulas({name: formula(cast.with_words(part.definition)) for name, part in derived.items()})
        if not (plot := _plot(story, formulas, rng)) or not (values := _values(story, formulas, plot, rng)):
            continue
        text = _text(story, plot, values, cast, rng)
        quantities = find_quantities(text)
        if not {values[name] for name in plot.given} <= {quantity.value for quantity in quantities}:
            continue
        expression = _filled(plot.expression, values)
        if story.parts[plot.target].kind == "percent":
            expression = Operation("*", expression, Number(Fraction(100)))
        return Problem("", text, quantities, (Equation(_X, expression),), (evaluate(expression),), SOURCE)


def _plot(story: Story, formulas: Formulas, rng: random.Random) -> _Plot | None:
    parts = story.parts
    asked = [name for name, part in parts.items() if part.question]
    (target,) = rng.choices(asked, [1 if parts[name].is_drawn else 2.5 for name in asked])
    question = chosen(parts[target].question, rng)
    texts = {name: chosen(part.statement, rng) for name, part in parts.items() if part.statement and name != target}
    stated = set(texts).union(*map(mentions, texts.values()))
    if not (derivation := formulas.derive(target, stated, mentions(question), rng)):
        return None
    expression, worked_out = derivation
    if _is_roundabout(expression):
        return None

    def given_by(said: Collection[str]) -> set[str]:
        return mentions(question).union(said, *(mentions(texts[name]) for name in said))

    def is_sound(said: Collection[str]) -> bool:
        """No value that is given follows from the others, so there is one way to the answer."""
        given = given_by(said)
        is_redundant = any(name in formulas.determined_by(given - {name}) for name in given)
        return len(given) <= _MOST_NUMBERS and not is_redundant and given.isdisjoint(worked_out)

    said = [name for name in texts if name in names(expression)]
    if not (set(names(expression)) <= given_by(said) and mentions(question) <= set(names(expression))):
        return None
    if not is_sound(said) or len(list(leaves(expression))) > _MOST_LEAVES:
        return None
    for name in rng.sample(list(texts), len(texts))[: rng.choice([0, 0, 2, 3, 4])]:  # Values that do not matter.
        if name not in said and len(given_by(said)) < 4 and is_sound([*said, name]):
            said.append(name)

    involved = {*said, *worked_out}.union(*map(formulas.causes, (*said, target)))
    statements = {}
    for name, part in parts.items():
        if name in said:
            statements[name] = texts[name]
        elif name in involved and part.vaguely:
            vague = "some money" if part.kind == "money" else "some"
            statements[name] = chosen(part.statement.replace("#", vague) if part.vaguely == "~" else part.vaguely, rng)
    return _Plot(statements, question, given_by(said), target, worked_out, expression)


@cache
def _is_roundabout(expression: Expression) -> bool:
    """`a * (b / a + 1)` multiplies and divides by one quantity, and in `a + (b - a)` one cancels."""
    operations = [node for node in nodes(expression) if isinstance(node, Operation)]
    factors = {side for node in operations if node.operator == "*" for side in (node.left, node.right)}
    if any(node.operator == "/" and isinstance(node.right, Unknown) and node.right in factors for node in operations):
        return True
    values = {name: Fraction(7**place, 3) for place, name in enumerate(names(expression), 1)}
    results = {evaluate(_filled(expression, values | {name: Fraction(1, 11)})) for name in values}
    return evaluate(_filled(expression, values)) in results


def _values(story: Story, formulas: Formulas, plot: _Plot, rng: random.Random) -> dict[str, Fraction] | None:
    """Such that all that the problem speaks of is plausible, and no two of its numbers are equal."""
    spoken = {*plot.given, *plot.statements, *plot.worked_out}
    needed = sorted(spoken.union(*map(formulas.causes, spoken)))
    constants = {leaf.value for leaf in leaves(plot.expression) if isinstance(leaf, Number)}
    decimals = rng.random() < 0.3

    def value_of(name: str, values: dict[str, Fraction]) -> Fraction:
        if name not in values:
            if (part := story.parts[name]).is_drawn:
                values[name] = amounts.draw(part.kind, part.definition, decimals, rng)
            else:
                own = formulas.definitions[name]
                values[name] = evaluate(_filled(own, {other: value_of(other, values) for other in names(own)}))
        return values[name]

    for _ in range(_DRAWS):
        values: dict[str, Fraction] = {}
        try:
            if not all(amounts.suits(story.parts[name].kind, value_of(name, values)) for name in needed):
                continue
        except EvaluationError:
            continue
        is_distinct = len({values[name] for name in plot.given} - constants) == len(plot.given)
        if is_distinct and _stays_positive(_filled(plot.expression, values)):
            return values
    return None


def _stays_positive(expression: Expression) -> bool:
    try:
        return all(evaluate(node) > 0 for node in nodes(expression))
    except EvaluationError:
        return False


def _filled(expression: Expression, values: Mapping[str, Fraction]) -> Expression:
    return substitute(Equation(_X, expression), {name: Number(value) for name, value in values.items()}).right


def _text(story: Story, plot: _Plot, values: Mapping[str, Fraction], cast: Cast, rng: random.Random) -> str:
    style = amounts.Style(rng)
    written = {name: style.write(story.parts[name].kind, values[name]) for name in sorted(plot.given)}
    statements = [text.replace("#", f"{{{name}}}").format_map(written) for name, text in plot.statements.items()]
    if story.shuffle and rng.random() < 0.6:
        rng.shuffle(statements)
    if statements and rng.random() < 0.08:
        statements.insert(0, "<aside>")
    text = joined([cast.with_words(one) for one in statements], plot.question.format_map(written), rng)
    return polished(cast.with_people(cast.with_words(text)))
