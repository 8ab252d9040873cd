"""Function calls, as MathQA writes them: nested, `divide(add(8, 4), 3)`, or in a line, `add(8,4)|divide(#0,3)|`."""

import re

from esib_fast.algebra.errors import ParseError
from esib_fast.algebra.functions import FUNCTIONS
from esib_fast.algebra.limits import MAX_EQUATION_LENGTH

_PI = "3.141592653589793"
_FORMULAS = {
    name: formula
    for names, formula in {
        "add addition sum plus": "{a}+{b}",
        "subtract subtraction sub subt subtr minus": "{a}-{b}",
        "multiply multiplication mul mult times rectangle_area": "{a}*{b}",
        "divide division div speed": "{a}/{b}",
        "power pow": "{a}^{b}",
        "square_edge_by_area": "{a}^(1/2)",
        "cube_edge_by_volume": "{a}^(1/3)",
        "negate": "0-{a}",
        "inverse": "1/{a}",
        "negate_prob": "1-{a}",
        "square_area": "{a}^2",
        "square_perimeter rhombus_perimeter": "4*{a}",
        "square_edge_by_perimeter": "{a}/4",
        "rectangle_perimeter": "2*({a}+{b})",
        "triangle_area rhombus_area": "{a}*{b}/2",
        "triangle_perimeter": "{a}+{b}+{c}",
        "circle_area": _PI + "*{a}^2",
        "circumface circumference": "2*" + _PI + "*{a}",
        "volume_cube": "{a}^3",
        "surface_cube": "6*{a}^2",
        "volume_rectangular_prism": "{a}*{b}*{c}",
        "volume_cylinder": _PI + "*{a}^2*{b}",
        "volume_cone": _PI + "*{a}^2*{b}/3",
        "volume_sphere": "4/3*" + _PI + "*{a}^3",
        "surface_sphere": "4*" + _PI + "*{a}^2",
    }.items()
    for name in names.split()
}
_SIGN = re.compile(rf"\b(?:{'|'.join(_FORMULAS)}) ?\(|\bconst_\d|\)\|(?:[a-z]|\Z)", re.IGNORECASE)
_TOKEN = re.compile(r"(?P<call>\b[a-zA-Z_]\w*+) ?\(|#(?P<step>\d{1,4})|\bconst_(?P<constant>\w+)|\w+|.", re.DOTALL)
_IN_WORDS = re.compile(
    r"\b(?:the )?(gcd|gcf|hcf|lcm|h\.c\.f\.?|l\.c\.m\.?) of "
    r"((?:[\d.]++(?:,? and |, ?)){1,20}+[\d.]++)(?= *(?:[=;]|\Z))",
    re.IGNORECASE,
)
_CONSTANT = re.compile(r"\d+(?:_\d+)?")
_WORD = re.compile("[a-zA-Z]{3}")
_ATOM = re.compile(r"[\w.]+")


def from_calls(text: str) -> str:
    """The calls of a text written out as infix; any other text as it is."""
    if " of " in text:  # `the HCF of 12, 18 and 30`
        text = _IN_WORDS.sub(lambda match: f"{match[1]}({re.sub(',? and ', ', ', match[2])})", text)
    if not (_WORD.search(text) and _SIGN.search(text)):
        return text
    steps: list[str] = []
    room = 10 * MAX_EQUATION_LENGTH  # a step that names the one before twice doubles in length
    for step in filter(str.strip, text.split("|")):
        steps.append(_write_out(step, steps))
        room -= len(steps[-1])
        _check_room(room)
    return steps[-1]


def arity(name: str) -> int:
    """How many arguments a function takes at least; 0 for any other word."""
    if function := FUNCTIONS.get(name.lower()):
        return function.least
    return _FORMULAS.get(name.lower(), "").count("{")


def _write_out(text: str, steps: list[str]) -> str:
    opened: list[tuple[str, list[str]]] = [("", [""])]  # each open call, or plain bracket, with its arguments so far
    room = MAX_EQUATION_LENGTH
    for match in _TOKEN.finditer(text):
        written = match[0]
        if written == "(" or match["call"]:
            opened.append((match["call"] or "", [""]))
            continue
        if written == "," and opened[-1][0]:
            opened[-1][1].append("")
            continue
        if written == ")" and len(opened) > 1:
            written = _apply(*opened.pop(), text, match.start())
        elif match["step"]:
            if int(match["step"]) >= len(steps):
                raise ParseError.at(text, match.start(), f"{written} names no earlier step")
            written = steps[int(match["step"])]
            room -= len(written)
            _check_room(room)
        elif constant := match["constant"]:
            if constant != "pi" and not _CONSTANT.fullmatch(constant):
                raise ParseError.at(text, match.start(), f"{written[:30]!r} is not a known constant")
            written = _PI if constant == "pi" else constant.replace("_", ".")
        opened[-1][1][-1] += written
    if len(opened) > 1:
        raise ParseError.at(text, len(text), "a '(' is never closed")
    return opened[0][1][0].strip()


def _apply(name: str, arguments: list[str], text: str, position: int) -> str:
    formula = _FORMULAS.get(name.lower())
    if formula is None:
        if len(name) > 1 and name.lower() not in FUNCTIONS:  # Those are the parser's own.
            raise ParseError.at(text, position, f"the function {name[:30]!r} is not supported")
        return f"{name}({','.join(arguments)})"
    if len(arguments) != (count := arity(name)):
        noun = "arguments" if count > 1 else "argument"
        raise ParseError.at(text, position, f"{name} takes {count} {noun}, not {len(arguments)}")
    operands = [part if _ATOM.fullmatch(part) else f"({part})" for part in map(str.strip, arguments)]
    return f"({formula.format_map(dict(zip('abc', operands, strict=False)))})"


def _check_room(room: int) -> None:
    if room < 0:
        raise ParseError(f"written out, the steps pass the limit of {MAX_EQUATION_LENGTH:,} characters")
