"""The merged cells of an .ods sheet, which calamine does not read."""

from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

CellRange = tuple[tuple[int, int], tuple[int, int]]  # the row and column, from 0, of its first and last cells


def merged_ranges(path: Path, sheet_name: str) -> list[CellRange]:
    """Return the first column of each merged cell that spans several rows."""
    with ZipFile(path) as zipped:
        content = zipped.read("content.xml")
    if b"number-rows-spanned" not in content:
        return []
    ranges, row = list[CellRange](), 0
    for _, element in ElementTree.iterparse(BytesIO(content)):
        if element.tag == f"{TABLE}table":
            if element.get(f"{TABLE}name") == sheet_name:
                break
            ranges, row = [], 0
        elif element.tag == f"{TABLE}table-row":
            column = 0
            for cell in element:
                if (height := int(cell.get(f"{TABLE}number-rows-spanned", 1))) > 1:
                    ranges.append(((row, column), (row + height - 1, column)))
                column += int(cell.get(f"{TABLE}number-columns-repeated", 1))
            row += int(element.get(f"{TABLE}number-rows-repeated", 1))
            element.clear()
    return ranges
