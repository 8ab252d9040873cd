"""Synthetic problems from this project's own templates, for tests and examples. They measure nothing real."""

import random
import string

from esib_fast.data.formats.records import make_problem
from esib_fast.data.problem import Problem

_NAMES = ["Ada", "Ben", "Carla", "Dev", "Emma", "Farid", "Grace", "Hugo", "Ines", "John", "Mary", "Sam", "Tom", "Yuki"]
_THINGS = ["apples", "books", "cards", "coins", "cookies", "eggs", "marbles", "oranges", "pencils", "shells", "stamps"]
_CHINESE_NAMES = ["小明", "小红", "小刚", "李老师", "王阿姨"]
_CHINESE_THINGS = ["苹果", "气球", "鸡蛋", "本子", "橘子"]

# {A} and {B} are people and {t} things; {a} > {b} > {c} are numbers, {m} is a multiple of {c} and {p} a percentage.
_ENGLISH = {
    "{a}+{b}": [
        "{A} has {a} {t} and buys {b} more. How many {t} does {A} have now?",
        "{A} had {b} {t}. {B} gave {A} {a} more. How many {t} does {A} have?",
        "{A} has {b} {t} and {B} has {a}. How many {t} do they have in all?",
        "{A} has {a} {t}. {B} has {b} more than {A}. How many {t} does {B} have?",
        "After losing {b} {t}, {A} has {a} left. How many {t} were there at first?",
    ],
    "{a}-{b}": [
        "{A} has {a} {t} and gives {b} to {B}. How many {t} are left?",
        "{A} had {a} {t} and lost {b} of them. How many {t} does {A} have now?",
        "{A} has {b} {t} and {B} has {a}. How many more {t} does {B} have?",
        "{A} has {a} {t}. {B} has {b} fewer than {A}. How many {t} does {B} have?",
        "{A} needs {a} {t} and already has {b}. How many more {t} are needed?",
    ],
    "{b}*{c}": [
        "{A} has {c} boxes with {b} {t} in each. How many {t} are there in total?",
        "Each bag holds {c} {t}. How many {t} are in {b} bags?",
        "{A} has {b} {t}. {B} has {c} times as many. How many {t} does {B} have?",
        "A train travels {b} km per hour. How far does it go in {c} hours?",
    ],
    "{m}/{c}": [
        "{A} shares {m} {t} equally among {c} friends. How many {t} does each friend get?",
        "A box holds {c} {t}. How many boxes are needed for {m} {t}?",
        "A car covers {m} km in {c} hours. What is its speed?",
    ],
    "{a}+{b}+{c}": ["{A} found {c} {t} on Monday, {a} on Tuesday and {b} on Friday. How many {t} did {A} find?"],
    "{a}-{b}+{c}": ["{A} had {a} {t}, gave away {b} and then got {c} more. How many {t} does {A} have now?"],
    "{b}*{c}+{a}": ["{A} has {a} {t} and buys {c} packs of {b} {t} each. How many {t} does {A} have now?"],
    "({a}+{b})*{c}": ["{A} makes {a} {t} a day and {B} makes {b}. How many {t} do they make in {c} days?"],
    "({a}-{b})/{c}": ["{A} has {a} {t}, keeps {b} and splits the rest among {c} friends. How many does each get?"],
    "{m}*{p}": ["{A} has {m} {t} and sells {p} of them. How many {t} are sold?"],
    "{m}*(1-{p})": ["A coat costs ${m}. It is on sale for {p} off. What is the sale price?"],
    "({a}+{b})*2": ["A garden is {a} m long and {b} m wide. How long is the fence around it?"],
}
_CHINESE = {
    "{a}+{b}": ["{A}有{a}个{t}，又买了{b}个，现在一共有多少个？"],
    "{a}-{b}": ["{A}有{a}个{t}，送给{B}{b}个，还剩多少个？"],
    "{b}*{c}": ["每盒有{b}个{t}，{A}买了{c}盒，一共买了多少个？"],
    "{m}/{c}": ["把{m}个{t}平均分给{c}个小朋友，每人分到多少个？"],
    "{m}*(1-{p})": ["商店运来{m}个{t}，卖出{p}，还剩多少个？"],
}
_TEMPLATES = [
    (text, equation, chinese)
    for chinese, table in ((False, _ENGLISH), (True, _CHINESE))
    for equation, texts in table.items()
    for text in texts
]


def _word(rng: random.Random, usual: list[str]) -> str:
    """Now and then a made-up one, so that a model learns to pass over words that it does not know."""
    return rng.choice(usual) if rng.random() < 0.8 else "".join(rng.choices(string.ascii_lowercase, k=7))


def _problem(rng: random.Random, number: int) -> Problem:
    text, equation, chinese = rng.choice(_TEMPLATES)
    c = rng.randint(3, 9)
    b = rng.randint(c + 1, 40)
    values = {
        "a": b + c * rng.randint(1, 12),
        "b": b,
        "c": c,
        "m": c * rng.randint(2, 30),
        "p": f"{5 * rng.randint(1, 15)}%",
    }
    if rng.random() < 0.3:
        text = text.replace(" and ", rng.choice([", and ", " and then ", ", "]))
        text = text.replace(". How", rng.choice([", how", " How", ". How"]))
    if chinese:
        (first, second), things = rng.sample(_CHINESE_NAMES, 2), rng.choice(_CHINESE_THINGS)
    else:
        (first, second), things = rng.sample(_NAMES, 2), _word(rng, _THINGS)
        first = _word(rng, [first]).capitalize()
    return make_problem(text.format(A=first, B=second, t=things, **values), equation.format(**values), id=str(number))


def synthetic_problems(count: int) -> list[Problem]:
    """Problems in English and Chinese, all with different texts."""
    rng = random.Random(0)
    problems: dict[str, Problem] = {}
    while len(problems) < count:
        problem = _problem(rng, len(problems) + 1)
        problems.setdefault(problem.text, problem)
    return list(problems.values())
