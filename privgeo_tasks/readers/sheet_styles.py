"""The cells of an .xlsx sheet that Excel shows with leading zeros, as it does zip codes. calamine reads no styles."""

import re
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


def padded_widths(path: Path, sheet_name: str) -> dict[tuple[int, int], int]:
    """Return the digits that each cell with a format such as 00000 shows, by its row and column from 0."""
    if not is_zipfile(path):
        return {}
    with ZipFile(path) as zipped:
        if "xl/styles.xml" not in zipped.namelist():
            return {}

        def found(member: str, where: str) -> list[dict[str, str]]:
            return [each.attrib for each in ElementTree.fromstring(zipped.read(f"xl/{member}")).iterfind(where)]

        codes = {each["numFmtId"]: each["formatCode"] for each in found("styles.xml", "{*}numFmts/*")}
        styles = [codes.get(each.get("numFmtId", ""), "") for each in found("styles.xml", "{*}cellXfs/*")]
        widths = {style: len(code) for style, code in enumerate(styles) if re.fullmatch("0{2,30}", code)}
        if not widths:
            return {}
        sheets = {each["name"]: each[RELATION] for each in found("workbook.xml", "{*}sheets/*")}
        targets = {each["Id"]: each["Target"] for each in found("_rels/workbook.xml.rels", "*")}
        sheet = zipped.read("xl/" + targets[sheets[sheet_name]].removeprefix("/xl/"))
    styled = re.finditer(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^<>]*? s="(\d+)"', sheet)
    return {(int(cell[2]) - 1, _column(cell[1])): widths[int(cell[3])] for cell in styled if int(cell[3]) in widths}


def _column(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters))) - 1
