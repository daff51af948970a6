"""A URDF as an XML document, with its comments, prefixes and unknown tags."""

import math
from typing import Any
from xml.dom.minidom import Document, Element
from xml.parsers.expat import ExpatError

from defusedxml import DefusedXmlException
from defusedxml.expatbuilder import DefusedExpatBuilder

from armlearn.errors import InputError

MAX_BYTES = 16 * 2**20
MAX_ELEMENTS = 200_000
MAX_NESTING = 100
LARGEST_NUMBER = 1e30

XACRO_ADVICE = "expand it first: xacro robot.urdf.xacro > robot.urdf"
# These only define something. Where an expression or a macro call uses it, that is refused.
DEFINITIONS = ("xacro:property", "xacro:arg", "xacro:macro")
# Nothing inside these is read.
UNREAD = (*DEFINITIONS, "gazebo", "transmission", "ros2_control")


class _Builder(DefusedExpatBuilder):  # type: ignore[misc]
    """Stops at the first element past a limit.

    Like ROS's parser it knows no namespaces, so that a prefix that was never declared is fine.
    """

    depth = elements = unread_from = 0

    def start_element_handler(self, name: str, attributes: Any) -> None:
        self.depth += 1
        self.elements += 1
        if name in UNREAD and not self.unread_from:
            self.unread_from = self.depth
        if name.startswith("xacro:") and not self.unread_from:
            raise InputError(f"<{name}> shows that this is a xacro file; {XACRO_ADVICE}")
        if self.depth > MAX_NESTING:
            raise InputError(f"tags are nested deeper than the limit of {MAX_NESTING}")
        if self.elements > MAX_ELEMENTS:
            raise InputError(f"it has more than the limit of {MAX_ELEMENTS:,} tags")
        super().start_element_handler(name, attributes)

    def end_element_handler(self, name: str) -> None:
        if self.depth == self.unread_from:
            self.unread_from = 0
        self.depth -= 1
        super().end_element_handler(name)


def parse(source: bytes) -> tuple[Document, Element]:
    """The document and its <robot> element."""
    if len(source) > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB for a URDF")
    # XML forbids blank lines above its declaration, but ROS and PyBullet accept them.
    text = source.lstrip()
    if not text:
        raise InputError("the file is empty")
    try:
        document = _Builder().parseString(text)
    except DefusedXmlException:
        raise InputError("XML entities are refused; write their values out in full") from None
    except InputError:
        raise
    except (ExpatError, LookupError, ValueError) as error:
        raise InputError(f"it is not well-formed XML, as a URDF must be: {error}") from None
    robot = document.documentElement
    if robot.tagName != "robot":
        raise InputError(f"its outermost tag is <{robot.tagName}>, but a URDF's is <robot>")
    return document, robot


def serialise(document: Document) -> bytes:
    """The document in UTF-8, with each comment around <robot> on its own line."""
    parts = ['<?xml version="1.0" encoding="utf-8"?>', *(n.toxml() for n in document.childNodes)]
    return "\n".join([*parts, ""]).encode()


def children(parent: Element, tag: str) -> list[Element]:
    """Direct children only: <transmission> and <ros2_control> hold <joint> tags of their own."""
    return [n for n in parent.childNodes if isinstance(n, Element) and n.tagName == tag]


def child(parent: Element | None, tag: str) -> Element | None:
    return next(iter(children(parent, tag)), None) if parent else None


def text(element: Element | None, attribute: str) -> str:
    """An attribute's value, empty where it or the element is absent."""
    value = element.getAttribute(attribute) if element else ""
    if "${" in value or "$(" in value:
        raise InputError(f"{value!r} is a xacro expression; {XACRO_ADVICE}")
    return value


def numbers(element: Element | None, attribute: str, *default: float) -> tuple[float, ...]:
    """As many finite numbers as `default` has."""
    value = text(element, attribute)
    if element is None or not value.strip():
        return default
    try:
        values = tuple(map(float, value.split()))
    except ValueError:
        values = ()
    if len(values) != len(default) or not all(abs(v) < LARGEST_NUMBER for v in values):
        wanted = "a finite number" if len(default) == 1 else "three numbers with spaces between"
        raise InputError(
            f"<{element.tagName}> has {attribute}={value!r}; expected {wanted}, written like 0.25"
        )
    return values


def positive(element: Element | None, attribute: str) -> float | None:
    """A mass or a speed. Exporters write 0 or inf for one that they do not know."""
    written = text(element, attribute)
    try:
        value = float(written)
    except ValueError:
        return None
    return value if 0 < value < math.inf else None
