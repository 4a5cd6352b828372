"""Word's XML, in whichever of its two namespaces a file is."""

from lxml import etree
from lxml.etree import _Element as Element


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def value_of(element: Element, path: str, attribute: str = "val") -> str:
    found = element.find(path)
    return "" if found is None else found.get(etree.QName(found, attribute).text, "")


def is_on(element: Element, path: str) -> bool:
    return element.find(path) is not None and value_of(element, path) not in ("0", "false", "off")


def added(parent: Element, name: str, *, unless_there: bool = False) -> Element:
    tag = etree.QName(parent, name).text
    found = parent.find(tag) if unless_there else None
    return etree.SubElement(parent, tag) if found is None else found
