r"""LaTeX: `\frac{12}{4} \times 5`, `$\boxed{18}$`, `\begin{cases} x + y = 5 \\ x - y = 1 \end{cases}`."""

import re

from esib_fast.algebra.errors import ParseError
from esib_fast.algebra.limits import MAX_DEPTH

# A program that forgot to escape the backslash of \frac or \times leaves a control character in its place.
_UNESCAPED = re.compile("\f(?=rac)|\t(?=imes|ext|frac)|\b(?=oxed|egin)|\r(?=ight)")
_ESCAPES = {"\f": r"\f", "\t": r"\t", "\b": r"\b", "\r": r"\r"}
_NEXT_FORMULA = r"(?<=\S)\$(?:, ?| and |, and )\$"
_SIGN = re.compile(rf"\\|_\{{|\{{,\}}|{_NEXT_FORMULA}|{_UNESCAPED.pattern}")

_SPELLINGS = tuple(
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\s+", " "),
        (rf"\\\\|{_NEXT_FORMULA}", ";"),
        (r"(?<=\d)(?:\{,\}|,\\!|\\,)(?=\d{3}(?!\d))", ","),
        (r"\^ ?(?:\\circ|\{\\circ\})", "°"),
        (r"\\(?:left|right) ?\.|\\(?:begin|end) ?\{[a-z]+\*?\}(?:\{[lcr]+\})?|\\[()\[\]]|(?<!\\)\$|&", ""),
        (r"_ ?\{ ?(\w+) ?\}", r"_\1"),
    )
)
_TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|.")
_SYMBOLS = (
    {
        "times": "*",
        "cdot": "*",
        "ast": "*",
        "div": "÷",
        "pi": "π",
        "%": "%",
        "$": "$",
        "{": "{",
        "}": "}",
        "degree": "°",
        "lfloor": "⌊",
        "rfloor": "⌋",
        "lceil": "⌈",
        "rceil": "⌉",
    }
    | dict.fromkeys(["mod", "bmod"], " mod ")
    | {name: f" {name}" for name in ("gcd", "lcm", "min", "max")}
    | dict.fromkeys([",", ";", ":", " ", "quad", "qquad"], " ")
    | dict.fromkeys(["!", "left", "right", "big", "Big", "bigl", "bigr", "Bigl", "Bigr", "displaystyle"], "")
)
_FRACTIONS = frozenset(["frac", "dfrac", "tfrac", "cfrac"])
_WRAPPERS = frozenset(["boxed", "fbox", "text", "textbf", "textrm", "textit", "mathrm", "mathbf", "mathit", "mbox"])
_WRAPPERS |= {"operatorname"}
_DIGITS = re.compile(r"\d+(?:\.\d+)?")


def from_latex(text: str) -> str:
    """The text without its LaTeX; any other text as it is."""
    if not _SIGN.search(text):
        return text
    source = _UNESCAPED.sub(lambda match: _ESCAPES[match[0]], text)
    if r"\begin" not in source:  # there a line break is only layout
        source = re.sub(r"[\r\n]+", ";", source)
    for pattern, plain in _SPELLINGS:
        source = pattern.sub(plain, source)
    if r"\begin" in text and r"\right." in text:
        source = source.replace(r"\left\{", "", 1)
    return _Reader(source).until("", 0).strip()


class _Reader:
    def __init__(self, source: str) -> None:
        self.source = source
        self.pending = _TOKEN.findall(source)[::-1]

    def until(self, closing: str, level: int) -> str:
        """What stands before the `closing` bracket, or before the end if that is empty."""
        parts = []
        while self.pending and self.pending[-1] != closing:
            parts.append(self.item(level))
        if closing:
            self.take(f"a {closing!r}")
        return "".join(parts)

    def take(self, wanted: str) -> str:
        if not self.pending:
            raise ParseError.at(self.source, len(self.source), f"{wanted} is missing")
        return self.pending.pop()

    def item(self, level: int) -> str:
        if level > MAX_DEPTH // 2:
            raise ParseError(f"LaTeX groups are nested more than {MAX_DEPTH // 2} deep")
        token = self.take("an argument")
        if token == "{":
            return "{" + self.until("}", level + 1) + "}"
        if token[0] != "\\":
            return token
        name = token[1:]
        if name in _SYMBOLS:
            return _SYMBOLS[name]
        if name in _WRAPPERS:
            return self.argument(level)
        if name in _FRACTIONS:
            top, bottom = self.argument(level), self.argument(level)
            # Two whole numbers stay bare, so that `2\frac{1}{2}` is a mixed number.
            return (
                f"({top}/{bottom})" if _DIGITS.fullmatch(top) and _DIGITS.fullmatch(bottom) else f"(({top})/({bottom}))"
            )
        if name == "sqrt":
            degree = "2"
            if self.pending[-1:] == ["["]:
                self.pending.pop()
                degree = self.until("]", level + 1)
            return f"(({self.argument(level)})^(1/({degree})))"
        raise ParseError.at(self.source, self.source.find(token), f"the LaTeX command {token[:30]} is not supported")

    def argument(self, level: int) -> str:
        while self.pending[-1:] == [" "]:
            self.pending.pop()
        if self.pending[-1:] != ["{"]:
            return self.item(level + 1)
        self.pending.pop()
        return self.until("}", level + 1).rstrip()
