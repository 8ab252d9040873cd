"""Numbered problems that are set in columns, several to a line."""

import re
from collections.abc import Iterable, Iterator

from esib_fast.data.formats.layout import is_question
from esib_fast.data.formats.lines import Line
from esib_fast.data.formats.list_markers import Marker, plain_marker
from esib_fast.data.limits import MAX_TEXT_LENGTH

_GAP = re.compile(r"\s{2,}|\t|(?<=[?？=_])\s")
_CELL = re.compile(r"\S+(?: \S+)*")
_MAX_WRAPPED_LINES = 20


def column_starts(line: str) -> list[int]:
    """Where each further problem of a numbered line begins."""
    if len(line) > MAX_TEXT_LENGTH or not _GAP.search(line.strip()):
        return []
    first = plain_marker(line)
    if first is None or not (rank := _rank(first)):
        return []
    starts, style, end = [], _style(line[: first.end]), first.end
    for gap in _GAP.finditer(line, first.end):
        rest = line[gap.end() : gap.end() + 80]
        marker = plain_marker(rest)
        if not marker or gap.start() <= end or _style(rest[: marker.end]) != style:
            continue
        # After a narrow gap, `= 12. How many` is likelier to end a sentence.
        is_wide = len(gap[0]) > 2 or "\t" in gap[0]
        if _rank(marker) > rank if is_wide else _rank(marker) == rank + 1 and line[gap.start() - 1] in "?？.。_":
            starts.append(gap.end())
            rank, end = _rank(marker), gap.end() + marker.end
    return starts


def _rank(marker: Marker) -> int:
    """Its place in the list, or 0 if it has none. Small letters count too."""
    return marker.rank or (ord(marker.id) - ord("a") + 1 if re.fullmatch("[a-z]", marker.id) else 0)


def _style(marker: str) -> str:
    return re.sub(r"[\d\sa-z]", "", marker)


def in_one_column(lines: Iterable[Line]) -> Iterator[Line]:
    """The problems of a row one below the other, each with the lines that are wrapped in its column."""
    columns: dict[int, list[tuple[int, str]]] = {}

    def flush() -> Iterator[Line]:
        yield from (cell for cells in columns.values() for cell in cells)
        columns.clear()

    for number, line in lines:
        if (
            columns
            and line
            and line.strip()
            and not plain_marker(line)
            and number - min(columns[0])[0] < _MAX_WRAPPED_LINES
        ):
            for cell in _CELL.finditer(line):
                start = max(start for start in columns if start <= cell.start() + 1)
                columns[start].append((number, f"   {cell[0]}"))
        else:
            yield from flush()
            if not (line and (starts := column_starts(line))):
                yield number, line
                continue
            for start, end in zip([0, *starts], [*starts, None], strict=True):
                columns[start] = [(number, line[start:end].strip())]
        if all(is_question(cells[-1][1]) or cells[-1][1].endswith(("=", "_")) for cells in columns.values()):
            yield from flush()
    yield from flush()
