"""Reads xlsx by the standard (ECMA-376) with no help from openpyxl, which writes it."""

import re
import zipfile
from xml.etree import ElementTree

_MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def formulas(path):
    sheets = [xml for name, xml in parts(path).items() if name.startswith("xl/worksheets/")]
    assert sheets
    return [f.text for xml in sheets for f in ElementTree.fromstring(xml).iter(f"{_MAIN}f")]


def records(path):
    """The rows of the first sheet, by header, without their empty cells."""
    held = parts(path)
    table = ElementTree.fromstring(held.get("xl/sharedStrings.xml", "<none/>"))
    strings = [_text(each) for each in table]
    header, *body = [
        {
            cell.get("r").rstrip("0123456789"): _value(cell, strings)
            for cell in row
            if "".join(cell.itertext())
        }
        for row in ElementTree.fromstring(held["xl/worksheets/sheet1.xml"]).iter(f"{_MAIN}row")
    ]
    return [{header[letter]: value for letter, value in row.items()} for row in body]


def _value(cell, strings):
    read = {"s": lambda text: strings[int(text)], "b": "1".__eq__, "n": float, "inlineStr": str}
    return read[cell.get("t", "n")](_text(cell))


def _text(node):
    return re.sub("_x([0-9A-Fa-f]{4})_", lambda m: chr(int(m[1], 16)), "".join(node.itertext()))
