"""XML such as ASDiv's. A record is an element whose children, or attributes, name a text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl, Locator

from esib_fast.data.formats.fields import FieldNames, Record, describe_missing, match_fields, named_record
from esib_fast.data.formats.lines import TOO_LONG
from esib_fast.data.limits import MAX_RECORD_LENGTH
from esib_fast.errors import InputError

XML_START = re.compile(r"\s*<(?:\?xml|!--|!DOCTYPE|[A-Za-z][\w.:-]*(?:\s[^<>]*)?>\s*(?:<|\Z))", re.IGNORECASE)
_MAX_DEPTH = 100
_MAX_FIELDS = 1000
_INLINE = frozenset(["b", "i", "u", "em", "strong", "span", "p", "br", "font"])  # the markup of a text


def xml_records(pieces: Iterator[str], name: str, own_names: FieldNames) -> Iterator[Record]:
    from defusedxml import DefusedXmlException  # type: ignore[import-untyped, unused-ignore]
    from defusedxml.expatreader import create_parser  # type: ignore[import-untyped, unused-ignore]

    parser = create_parser()
    reader = _Reader(parser, name, own_names)
    parser.setContentHandler(reader)
    try:
        for piece in pieces:
            parser.feed(piece if reader.started else reader.without_blank_lines(piece))
            reader.count_unparsed(len(piece))
            yield from reader.records
            reader.records.clear()
        parser.close()
    except DefusedXmlException:
        reason = "the XML declares entities or refers to another file, which is not followed; remove its DOCTYPE"
        raise InputError(f"{name}: {reason}") from None
    except SAXParseException as error:
        raise InputError(f"{name}, line {reader.line}: invalid XML: {error.getMessage()}") from None
    yield from reader.records
    if not reader.record_tag and reader.other_names:
        raise InputError(f"{name}: {describe_missing('text', reader.other_names, own_names)}")


@dataclass(slots=True)
class _Element:
    line: int
    fields: dict[str, str]  # its attributes, and the text of each child that has ended
    texts: list[str] = field(default_factory=list)
    children: list[tuple[str, int]] = field(default_factory=list)  # the name and line of each
    length: int = 0
    holds_records: bool = False
    fault: str | None = None

    def fits(self, text: str) -> bool:
        """Count `text` against the limit for one record."""
        self.length += len(text)
        if self.length > MAX_RECORD_LENGTH or len(self.fields) > _MAX_FIELDS:
            self.fault = TOO_LONG
        return not self.fault


class _Reader(ContentHandler):
    def __init__(self, parser: Locator, name: str, own_names: FieldNames) -> None:
        super().__init__()
        self.parser, self.name, self.own_names = parser, name, own_names
        self.open: list[_Element] = []
        self.records: list[Record] = []
        self.record_tag = ""
        self.other_names: list[str] = []  # for the message, if no record is found
        self.started = False
        self.blank_lines = self.unparsed = 0

    @property
    def line(self) -> int:
        return (self.parser.getLineNumber() or 1) + self.blank_lines

    def without_blank_lines(self, head: str) -> str:
        """XML allows nothing before its declaration."""
        self.started, self.blank_lines = True, head.count("\n", 0, head.index("<"))
        return head.lstrip()

    def count_unparsed(self, length: int) -> None:
        """The parser holds a tag or a comment until it ends, however long it is."""
        self.unparsed += length
        if self.unparsed > 2 * MAX_RECORD_LENGTH:
            raise InputError(f"{self.name}, line {self.line}: {TOO_LONG}")

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        if len(self.open) == _MAX_DEPTH:
            raise InputError(f"{self.name}, line {self.line}: the XML is nested too deeply")
        self.unparsed = 0
        self.open.append(_Element(self.line, dict(attrs.items())))

    def characters(self, content: str) -> None:
        self.unparsed = 0
        element = self.open[-1]
        if not element.holds_records and element.fits(content):
            element.texts.append(content)

    def endElement(self, name: str) -> None:
        element = self.open.pop()
        if element.holds_records:
            return
        if name == self.record_tag or "text" in match_fields(tuple(element.fields), self.own_names):
            for parent in self.open:
                parent.holds_records = True
            if not self.record_tag and self.open:
                self.report_earlier(name, self.open[-1])
            self.record_tag = name
            self.records.append(self.record(element))
            return
        if len(element.fields) > len(self.other_names):
            self.other_names = list(element.fields)
        if self.open and not self.open[-1].holds_records:
            self.add_field(self.open[-1], name, element)

    def report_earlier(self, tag: str, parent: _Element) -> None:
        """The first record shows which tag records have. Those before it had no text."""
        lines = (line for name, line in parent.children if name == tag)
        self.records += [Record(line, fault=f"no field of this <{tag}> holds the text") for line in lines]

    def add_field(self, parent: _Element, name: str, child: _Element) -> None:
        text = "".join(child.texts)
        parent.fault = parent.fault or child.fault
        if not parent.fits(text + name):
            return
        parent.children.append((name, child.line))
        if name.lower() in _INLINE:
            parent.texts.append(f" {text} " if name.lower() in ("p", "br") else text)
            return
        parent.texts.append(f"^{text}" if name == "sup" else f"{text}\n")
        earlier = parent.fields.get(name)
        if earlier is not None and "text" in match_fields((name,), self.own_names):
            parent.fault = f"there are several <{name}> in one element; give each problem an element of its own"
        # An element that is repeated, or made of others, is a list: of equations, say.
        parent.fields[name] = text.strip() if earlier is None else f"{earlier}\n{text.strip()}"

    def record(self, element: _Element) -> Record:
        names = tuple(element.fields)
        roles = match_fields(names, self.own_names)
        for role in ("text", *dict(self.own_names)):
            if role not in roles and not element.fault:
                element.fault = describe_missing(role, names, self.own_names)
        record = named_record(element.line, names, list(element.fields.values()), self.own_names)
        for role in record.values.keys() & {"text", "body"}:
            record.values[role] = " ".join(record.values[role].split())
        record.fault = element.fault or record.fault
        return record
