"""YAML and JSON to nodes, within limits, and a filled spec back to YAML."""

import io
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from ruamel.yaml import YAML, events
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.representer import RoundTripRepresenter, SafeRepresenter

from toprung.sweeps.spec.nodes import Layer, Node, check_size
from toprung.trainables.errors import BadInput

MAX_BYTES = 256 * 1024
_TYPED = tuple(f"tag:yaml.org,2002:{kind}" for kind in ("null", "bool", "int", "float"))
_SLIPS = {
    rb"\xc2\xa0": "this line has a no-break space, as text from a web page does; type a plain space",
    rb"^\s*```": "this line is a Markdown fence; remove it",
    rb"^\s*(//|/\*)": "a comment starts with #; change or remove this line",
    rb"^\s*\w+(:[^\s]|\s*=)": 'write this line as "key: value", with a colon and a space',
}


class _Reader:
    """Builds from the parser's events, so that a limit stops the reading at the line that passes it."""

    def __init__(self, content: bytes, at: Callable[[int], Node]) -> None:
        self.yaml = YAML(typ="safe", pure=True)
        self.events = self.yaml.parse(content)
        self.at = at
        self.values = 0
        self.anchors: dict[str, tuple[Node, int]] = {}

    def document(self) -> Node:
        starts = (event for event in self.events if isinstance(event, events.DocumentStartEvent))
        documents = (self.node(next(self.events), 0) for _ in starts)
        written = (node for node in documents if node.text != "")
        first = next(written, self.at(1))
        for second in written:
            second.refuse("a second document starts here; keep one sweep in a file")
        return first

    def node(self, event: Any, depth: int) -> Node:
        node, before = self.at(event.start_mark.line + 1), self.values
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                node.refuse(f"*{event.anchor} names nothing complete above it; define &{event.anchor} first")
            repeated, size = self.anchors[event.anchor]
            self.values += size
            check_size(node, depth, self.values)
            return repeated
        self.values += 1
        check_size(node, depth, self.values)
        if event.tag is not None:
            node.refuse(f"the tag {event.tag} means nothing here; write a plain value")
        if isinstance(event, events.ScalarEvent):
            node = self.scalar(event, node)
        else:
            items = []
            while not isinstance(inner := next(self.events), events.CollectionEndEvent):
                items.append(self.node(inner, depth + 1))
            node = node.holding(items if isinstance(event, events.SequenceStartEvent) else _mapping(items))
        if event.anchor:
            self.anchors[event.anchor] = node, self.values - before
        return node

    def scalar(self, event: Any, node: Node) -> Node:
        try:
            # JSON spells a character beyond 16 bits as two escapes, which the parser leaves apart.
            value = text = event.value.encode("utf-16", "surrogatepass").decode("utf-16")
            tag = self.yaml.resolver.resolve(ScalarNode, text, event.implicit)
            if str(tag) in _TYPED:
                value = self.yaml.constructor.construct_object(ScalarNode(tag, text))
        except ValueError:
            node.refuse(f"{event.value[:40]!r} is neither a number nor text; type it again")
        return replace(node, value=value, text=text)


def _mapping(items: list[Node]) -> dict[str, Node]:
    merged: dict[str, Node] = {}
    own: dict[str, Node] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if key.text is None:
            key.must_be("a key", "a name")
        if key.text in own:
            key.refuse(f'"{key.text}" is repeated (first at {own[key.text].place}); keep one')
        if key.text == "<<":
            for source in value.value if isinstance(value.value, list) else [value]:
                if not isinstance(source.value, dict):
                    source.must_be("<<", "a mapping")
                merged = source.value | merged
        else:
            own[key.text] = replace(value, place=key.place)
    return merged | own


def _refuse_syntax(error: MarkedYAMLError, content: bytes, at: Callable[[int], Node]) -> NoReturn:
    line = error.problem_mark.line + 1
    # The parser often notices a slip only a line or two later.
    for number, text in list(enumerate(content.splitlines(), 1))[max(0, line - 3) : line]:
        for pattern, message in _SLIPS.items():
            if re.search(pattern, text):
                at(number).refuse(message)
    context = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
    mend = "indent with spaces" if "'\\t'" in error.problem else "check the indentation, brackets and quotes"
    at(line).refuse(f"not valid YAML: {error.problem}{context}; {mend}")


def _parse(content: bytes, at: Callable[[int], Node]) -> Node:
    if len(content) > MAX_BYTES:
        at(1).refuse(f"larger than {MAX_BYTES // 1024} KB, which no sweep needs; is this the right file?")
    try:
        return _Reader(content, at).document()
    except MarkedYAMLError as error:
        _refuse_syntax(error, content, at)
    except ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        at(line).refuse(f"not UTF-8 text ({error.reason}); save it as plain text in UTF-8")
    except BadInput:
        raise
    except (AssertionError, OverflowError, ValueError) as error:  # how the parser meets an odd version or escape
        at(1).refuse(f"not valid YAML: {error}; check any %YAML line and backslashes")


def read_file(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}; give the path of a YAML or JSON file") from None
    folder = path.absolute().parent
    return _parse(content, lambda line: Node(None, f"{path}:{line}", Layer.WRITTEN, folder))


def read_value(text: str, at: Node) -> Node:
    return _parse(os.fsencode(text), lambda line: at)


class _Representer(RoundTripRepresenter):
    """Spells null out, where the stock one leaves a blank."""


_Representer.add_representer(type(None), SafeRepresenter.represent_none)


def dump(spec: Mapping[str, Any]) -> str:
    """A key to a line and a parameter to a line, with lists and ranges inline."""

    def styled(value: Any, depth: int) -> Any:
        if not isinstance(value, Mapping | list):
            return value
        inline = isinstance(value, list) or (depth > 1 and "low" in value)
        if isinstance(value, list):
            made: CommentedSeq | CommentedMap = CommentedSeq(value)
        else:
            made = CommentedMap({key: styled(inner, depth + 1) for key, inner in value.items()})
        if inline:
            made.fa.set_flow_style()
        return made

    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.Representer = _Representer
    yaml.dump(styled(spec, 0), text)
    return text.getvalue()
