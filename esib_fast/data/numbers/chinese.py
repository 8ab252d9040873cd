"""Chinese numerals: 三百二十, 三分之二, 百分之五, 八五折, 三块五, 叁仟; but none inside a word such as 一共."""

import re
from fractions import Fraction

from esib_fast.algebra.limits import MAX_DIGITS
from esib_fast.data.characters import HAN
from esib_fast.data.problem import Quantity

_DIGITS = {character: value for value, character in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_PLACES = {"十": 10, "百": 100, "千": 1000}
_MYRIADS = {"亿": 10**8, "万": 10**4}

_DIGIT = "[一二三四五六七八九]"
_KILO = "[ ]?[米克瓦卡焦帕赫伏]"  # in 三千克 the 千 belongs to the unit
_PART = "一二两三四五六七八九十"
_WHOLE = rf"[{_PART}](?:[{_PART}百万亿]|[零〇]{{1,3}}(?=[{_PART}年])|千(?!{_KILO})){{0,30}}"
_NUMERAL = rf"(?:(?:{_WHOLE}|零(?=点))(?:点[零〇一二三四五六七八九]{{1,20}}(?![十分刻零一二三四五六七八九])[万亿]?)?)"
_TERM = rf"(?:{_NUMERAL}|\d{{1,{MAX_DIGITS // 2}}}+(?:\.\d{{1,{MAX_DIGITS // 2}}}+)?+)"
# 三块五 is 3.5 yuan and 一米七五 1.75 m, unless the last digit counts something, as in 三块五花肉 or 一块5米长的布.
_ONE = "[一二两三四五六七八九1-9]"
_ALONE = rf"(?=[^\w.%/(:*+-]|\.(?!\d)|\Z|[钱的买卖每高长宽和吗呢还就]|(?:一|(?<!\d)1)[{HAN}]|/\D)"
_CHANGE = rf"(?P<dimes>{_ONE})[毛角](?![形板尺巾线衣])(?:(?P<cents>{_ONE})(?:分|{_ALONE}))?"
_CENTS = rf"零(?P<only_cents>{_ONE})(?:分|{_ALONE})"
_SHORT = rf"(?P<short>{_ONE}(?:[二三四五六七八九1-9](?!钱))?){_ALONE}"
_HEIGHT = rf"(?P<height>[零0]?{_ONE}|{_ONE}{{2}}|[1-9]0){_ALONE}"
_NUMBER = re.compile(
    rf"""(?=[\d{_PART}百千万亿零半负]) (?<![\d.]) (?:
      (?P<units>{_TERM}) (?:[块元] (?:{_CHANGE}|{_CENTS}|{_SHORT}|(?P<and_half>半){_ALONE}) | 米 {_HEIGHT})
    | (?:(?P<whole>{_TERM})又)? (?P<bottom>{_TERM}|[百千]?[万亿]|[百千]) 分[之の] (?P<top>{_TERM})
    | (?P<tenths>{_DIGIT}(?:点?{_DIGIT})?) 折 (?![叠线扇])
    | (?P<tenths_of>{_DIGIT}|两) 成 {_DIGIT}? (?![人本绩员品为年])
    | (?P<wari>{_ONE}) 割 (?:{_ONE}分)? (?![るっりれ{HAN}](?<![引増]))
    | (?P<count>{_TERM}) [个年天米斤岁倍]半 (?![径圆球])
    | (?P<half>一半(?![径圆球])
        | (?<![上下前后两多大夜对])半(?=小时|分钟|千[克米]|[个天年月价斤米杯桶瓶箱袋盒筐碗圈]))
    | (?P<sum>\d{{1,4}}[万亿](?:\d{{1,4}}(?:[万百]|千(?!{_KILO}))){{1,3}}|\d{{1,4}}万\d{{4}}(?!\d))
    | (?P<sign>零下|负(?!{_TERM}[场局盘次]))? (?P<plain>{_NUMERAL}|(?(sign){_TERM}|(?!)))
    )""",
    re.VERBOSE,
)
_TRIGGER = re.compile(
    r"[二两三四五六七八九十半负]|一[百千万亿点倍折成]|分[之の]|割|零[下点]|[万亿块元米]\d|[块元米][一零]"
)
# The numerals of cheques. 伍, 陆, 拾 and 肆 are also parts of words: 队伍, 大陆, 收拾.
_CAPITALS = str.maketrans("壹贰貳叁參肆伍陆陸柒捌玖拾佰仟圆圓", "一二二三三四五六六七八九十百千元元")
_CAPITAL = (
    "(?:[壹贰貳叁參柒捌玖佰仟]|(?<![队入退落])伍|(?<![大着登内海水])[陆陸]|(?<![放大])肆|(?<![收捡])拾(?![到起得取荒]))"
)
_HAS_CAPITAL = re.compile("[壹贰貳叁參肆伍陆陸柒捌玖拾]")
_IN_CAPITALS = re.compile(
    rf"(?={_HAS_CAPITAL.pattern}){_CAPITAL}(?:(?:{_CAPITAL}|[零万亿]){{1,30}}[圆圓]?|[圆圓]|(?=[元角分块个件张]))"
)
# A one-character numeral counts only before a measure word or as an operand: elsewhere it is mostly part of a word.
_MEASURE = re.compile(
    " ?(?:[个只本条根块张件辆台支枝棵株朵名位人口头匹双对副套把盒箱袋包瓶杯桶筐篮捆堆盆盘碗串束排行列层组队份页道题门科"
    "种类样次遍场局圈步段节篇首封颗粒片枚面座栋幢间所家户艘架盏顶项批群册部幅倍岁天日夜周年秒时点分元角毛米里斤克吨升亩"
    "度尺寸车船地数边端站加减乘除]|小时|星期|[千厘毫公平立]|等[于分份]|和|与|的)"
)
_OPERAND = re.compile(f"(?:[加减乘除是为以于上去和与有剩得])[二三四五六七八九十](?![{HAN}(])")
_NAME_BEFORE = re.compile(
    r"(?:第|星期|礼拜|(?<![一每])周|初|老|\d) ?\Z|[张李王赵]\Z(?<![\d一二两三四五六七八九十每]张)"
)
_NAME_AFTER = re.compile("年级|年.班|、.年级|\\d*班|月|角[形板尺]|边形|等奖|号")
_IDIOM = re.compile(
    '十分(?![钟之])|十位|四周(?!后|[共内])|四面八|三角(?![钱，。？]|[一二三四五六七八九]分)|十一["”国黄长假期]'
)


def add_chinese(text: str, found: list[Quantity]) -> list[Quantity]:
    """`found` together with the Chinese numerals of `text`; digits inside one (百分之20) join it."""
    text = _IN_CAPITALS.sub(lambda match: match[0].translate(_CAPITALS), text) if _HAS_CAPITAL.search(text) else text
    if not _TRIGGER.search(text):
        return found
    numerals = [
        Quantity(value, *match.span()) for match in _NUMBER.finditer(text) if (value := _value(match)) is not None
    ]
    if not numerals:
        return found
    merged: list[Quantity] = []
    for quantity in sorted(found + numerals, key=lambda quantity: (quantity.start, -quantity.end)):
        if not merged or quantity.start >= merged[-1].end:
            merged.append(quantity)
    return merged


def _value(match: re.Match[str]) -> Fraction | None:
    if match["units"]:
        return _with_subunits(match)
    if match["half"]:
        return Fraction(1, 2)
    if match["bottom"]:
        whole, top, bottom = _term(match["whole"] or "0"), _term(match["top"]), _term(match["bottom"])
        return whole + top / bottom if bottom and top is not None and whole is not None else None
    if match["tenths"] or match["tenths_of"] or match["wari"]:
        return _decimals(re.sub("[点折成割分]", "", match[0]))
    if match["count"]:
        count = _term(match["count"])
        return None if count is None else count + Fraction(1, 2)
    if match["sign"]:
        value = _term(match["plain"])
        return None if value is None else -value
    return _term(match[0]) if match["sum"] or _is_quantity(match.string, *match.span()) else None


def _with_subunits(match: re.Match[str]) -> Fraction | None:
    if (units := _term(match["units"])) is None:
        return None
    if match["and_half"]:
        return units + Fraction(1, 2)
    if match["only_cents"]:
        return units + _decimals("零" + match["only_cents"])
    return units + _decimals(match["short"] or match["height"] or match["dimes"] + (match["cents"] or ""))


def _is_quantity(text: str, start: int, end: int) -> bool:
    numeral = text[start:end]
    if numeral == "一":  # the indefinite article
        return text.startswith("倍", end)
    if _NAME_AFTER.match(text, end) or _IDIOM.match(text, start):
        return False
    if (name := _NAME_BEFORE.search(text, max(start - 3, 0), start)) and (name[0][0] == "第" or len(numeral) == 1):
        return False
    return len(numeral) > 1 or bool(_MEASURE.match(text, end) or _OPERAND.match(text, max(start - 1, 0)))


def _term(spelling: str) -> Fraction | None:
    if spelling.replace(".", "").isdecimal():
        return Fraction(spelling)
    spelling, _, decimals = spelling.partition("点")
    whole = _whole(spelling)
    if whole is None:
        return None
    return (whole + _decimals(decimals.rstrip("万亿"))) * _MYRIADS.get(decimals[-1:], 1)


def _decimals(digits: str) -> Fraction:
    return Fraction(_digit_string(digits), 10 ** len(digits))


def _digit_string(digits: str) -> int:
    return sum(
        (int(digit) if digit.isdecimal() else _DIGITS[digit]) * 10**place
        for place, digit in enumerate(reversed(digits))
    )


def _whole(spelling: str) -> int | None:
    """The value of a well-formed numeral. 三四 (three or four) and 六一 (a date) are not."""
    if len(spelling) == 4 and all(character in _DIGITS for character in spelling):  # a year
        return _digit_string(spelling)
    for character, size in (_MYRIADS | dict(reversed(_PLACES.items()))).items():
        head, found, rest = spelling.partition(character)
        if not found:
            continue
        count = _whole(head) if head else 1
        remainder = _whole(rest.lstrip("零〇")) if rest.lstrip("零〇") else 0
        if count is None or remainder is None or remainder >= size or (character in _PLACES and count > 9):
            return None
        # A last digit takes the next place down: 三百二 is 320.
        return count * size + remainder * (size // 10 if rest in _DIGITS else 1)
    return int(spelling) if spelling.isdecimal() else _DIGITS.get(spelling)
