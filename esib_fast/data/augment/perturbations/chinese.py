"""Perturbations of Chinese texts, which may be cut into words. Each gives None where it cannot act safely."""

import random
import re
from itertools import pairwise

from esib_fast.data.augment.perturbations.parts import Span, can_spare, idle_numbers, quantities_in, swapped
from esib_fast.data.problem import Problem

_STOPS = "。．.？?！!"
# A point or a comma between digits belongs to a number.
_CLAUSE = re.compile(r"(?=\S)(?:[^，,；;。．.？?！!]|(?<=\d)[.,．](?=\d))*(?:[^\s，,；;。．.？?！!])")
_ASKS = re.compile(r"多少|几(?!何)|多[长大远高重宽深久厚]$|(?<![要需])求|^(?:请|试)?问|[=＝]$|[(（][)）]|_")
_CONDITION = re.compile("如果|假如|若|照|按|要|当")
_CONCLUDES = re.compile("那么|则|这样|这时|此时|现在|结果|于是|[后他她它另其]")
_LEANS_BACK = re.compile("[又再还剩余其这那他她它也后若则就已共另照却但而且才比]|现在|如果|同样|结果|最终|接着")
_WITHOUT_SUBJECT = re.compile("[比是占为多少增减提降节超用每平正恰刚]|相当|[他她它](?!们)|其|前者|后者|分别")
_COMPARISON = re.compile(r"(?P<subject>\D{1,8}?)比(?P<other>\D{1,8}?)[多少高矮低长短重轻贵大小]\D{0,2}[\d(]")

# Each sentence, in words, and the characters that would tie it to a story.
_DISTRACTORS = (
    ("海边 的 灯塔 有 {} 级 台阶", "塔阶楼梯"),
    ("镇上 的 博物馆 收藏 了 {} 幅 油画", "馆画幅"),
    ("河对岸 的 旅馆 有 {} 个 阳台", "馆房河"),
    ("山上 的 古堡 有 {} 根 烟囱", "堡烟根"),
    ("外地 的 合唱团 会 唱 {} 首 歌", "唱歌"),
    ("远处 的 港口 停 着 {} 艘 帆船", "港船艘"),
    ("邻居 家 的 爷爷 今年 {} 岁", "岁龄爷"),
    ("邻村 的 石桥 长 {} 米", "桥米长"),
    ("报纸 上 的 字谜 有 {} 条 提示", "报字谜"),
    ("远方 的 牧民 养 了 {} 只 骆驼", "牧养驼只腿脚"),
    ("火车站 里 有 {} 张 长椅", "站椅座张"),
)
# A word gives way to one of its own group. 小红花 is a flower.
_NAMES = tuple(
    group.split()
    for group in (
        "小明 小刚 小强 小军 小亮 小东 小勇 小杰 小伟 小涛 小峰 小磊 小华 李明 王强 张华 李强 王刚 李华 王明 张明",
        "小红 小丽 小芳 小兰 小英 小玲 小美 小云 小燕 小敏 小娟 小莉 王芳 李丽 王红 张丽 芳芳 丽丽 兰兰 红红",
    )
)
_NO_NAME = re.compile(r"(?<=[大最较缩减])|(?=.\s?.\s?[花旗帽球星色灯点])")
_TITLE = r"(?=\s?(?:师傅|老师|叔叔|阿姨|大伯|伯伯|大爷|大叔|爷爷|奶奶|先生))"
_SURNAMES = "王李张刘陈赵孙吴杨"
_THINGS = tuple(
    group.split() for group in ("苹果 橘子 橙子 芒果 柚子", "铅笔 钢笔 蜡笔 毛笔", "故事书 科技书 文艺书 漫画书 童话书")
)


def without_question(problem: Problem, rng: random.Random) -> str | None:
    clauses = _clauses_to_the_question(problem)
    if not clauses or not can_spare(problem, clauses[-1][0]):
        return None
    # What stands between the last number and the question is a part of the question, as "照这样计算" is.
    end = max(end for start, end in clauses[:-1] if quantities_in(problem, (start, end)))
    start = _last_sentence(problem.text, clauses)
    end = max([end, *(own for _, own in clauses if own <= start)])
    return _joined(problem.text, problem.text[:end], _stop(problem.text))


def with_question_first(problem: Problem, rng: random.Random) -> str | None:
    """The last sentence moves or, if there is only one, its last clause."""
    text, clauses = problem.text, _clauses_to_the_question(problem)
    if not clauses:
        return None
    cut = _last_sentence(text, clauses)
    if not cut:
        cut = clauses[-1][0]
        if _CONDITION.search(_squeezed(text[:cut])) or not quantities_in(problem, clauses[-2]):
            return None
    # Anything else in that sentence may be a later part of the story.
    lead = _squeezed(text[cut : clauses[-1][0]])
    if _CONCLUDES.search(_squeezed(text[cut:])) or (
        lead and (not _CONDITION.match(lead) or _LEANS_BACK.search(lead[2:]))
    ):
        return None
    story = text[: max(end for _, end in clauses if end <= cut)]
    return _joined(text, text[cut : clauses[-1][1]], "？", story, _stop(text))


def with_distractor(problem: Problem, rng: random.Random) -> str | None:
    """Before the story, since any later clause may leave its subject out, and would take the new one."""
    text = problem.text
    templates = [template for template, ties in _DISTRACTORS if set(ties).isdisjoint(text)]
    numbers = idle_numbers(problem)
    if not templates or not numbers:
        return None
    return _joined(text, *rng.choice(templates).format(rng.choice(numbers)).split(), _stop(text), text)


def reordered(problem: Problem, rng: random.Random) -> str | None:
    """Two neighbouring clauses change places, if they are built alike or the second compares with the first."""
    text, clauses = problem.text, _clauses(problem.text)
    pairs = [
        (first, second)
        for (first, second), following in zip(pairwise(clauses), clauses[2:], strict=False)
        if _are_independent(problem, first, second)
        and not _WITHOUT_SUBJECT.match(_squeezed(text[slice(*following)]))
        and (_ASKS.search(_squeezed(text[slice(*following)])) or set(text[second[1] : following[0]]) & set(_STOPS))
    ]
    return swapped(text, *rng.choice(pairs)) if pairs else None


def renamed(problem: Problem, rng: random.Random) -> str | None:
    """Each known name, surname and everyday thing gives way, everywhere, to one that the text does not have."""
    text, squeezed = problem.text, _squeezed(problem.text)
    swaps: dict[str, str] = {}

    def swap(old: list[str], free: list[str], after: str = "") -> None:
        if len(old) <= len(free):
            swaps.update(zip([r"\s?".join(one) + after for one in old], rng.sample(free, len(old)), strict=True))

    for group in _NAMES:
        places = {name: [found.start() for found in re.finditer(name, squeezed)] for name in group}
        old = [name for name, own in places.items() if own and not any(_NO_NAME.match(squeezed, at) for at in own)]
        swap(old, [name for name in group if name[1] not in text])
    old = [name for name in _SURNAMES if 0 < len(re.findall(name + _TITLE, text)) == text.count(name)]
    swap(old, [name for name in _SURNAMES if name not in text], _TITLE)
    for group in _THINGS:  # A thing may also go by its first character, as in 橘树, and then stays.
        old = [thing for thing in group if 0 < squeezed.count(thing) == text.count(thing[0])]
        swap(old, [thing for thing in group if thing[0] not in text.replace("桔", "橘")])
    new = list(swaps.values())
    pattern = "|".join(f"({old})" for old in swaps)
    return re.sub(pattern, lambda found: new[(found.lastindex or 1) - 1], text) if swaps else None


def _clauses(text: str) -> list[Span]:
    return [found.span() for found in _CLAUSE.finditer(text)]


def _clauses_to_the_question(problem: Problem) -> list[Span]:
    """Empty unless the last of several clauses asks, and no other may."""
    text, clauses = problem.text, _clauses(problem.text)
    asks = [bool(_ASKS.search(_squeezed(text[start:end]))) for start, end in clauses]
    is_plain = len(clauses) > 1 and asks[-1] and not any(asks[:-1]) and not set(text[: clauses[-1][0]]) & set("？?")
    return clauses if is_plain and text.count("“", 0, clauses[-1][0]) == text.count("”", 0, clauses[-1][0]) else []


def _last_sentence(text: str, clauses: list[Span]) -> int:
    return max([0, *(start for (_, end), (start, _) in pairwise(clauses) if set(text[end:start]) & set(_STOPS))])


def _are_independent(problem: Problem, first: Span, second: Span) -> bool:
    text = problem.text
    one, other = (_squeezed(text[start:end]) for start, end in (first, second))
    quantities = [quantities_in(problem, span) for span in (first, second)]
    if not all(quantities) or _ASKS.search(one) or _ASKS.search(other) or _LEANS_BACK.search(one):
        return False
    if (compared := _COMPARISON.match(other)) and not _LEANS_BACK.search(other.replace("比", "")):
        return one.startswith(compared["other"]) and not _WITHOUT_SUBJECT.match(other)
    if _LEANS_BACK.search(other) or any(len(own) > 1 for own in quantities):
        return False
    # Alike: as many characters before the number, the same one last, and the same ones after it.
    (head, tail), (other_head, other_tail) = (
        (_squeezed(text[start : own.start]), _squeezed(text[own.end : end]))
        for (start, end), (own,) in zip((first, second), quantities, strict=True)
    )
    is_alike = len(head) == len(other_head) > 1 and head[-1] == other_head[-1] and other_tail.startswith(tail)
    # A share without a whole, as in 第二次降价10%, may be one of what the first clause has left.
    return is_alike and head != other_head and (bool(tail) or head[-1] == "的")


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _stop(text: str) -> str:
    return "。" if "。" in text or "．" not in text else "．"


def _joined(like: str, *parts: str) -> str:
    """With spaces if that text is cut into words."""
    return (" " if 6 * like.count(" ") > len(like) else "").join(parts)
