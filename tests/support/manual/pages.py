"""The manual's pages, and their code blocks."""

import re
from typing import NamedTuple

from tests.support.programs import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])
OPERATIONS = ROOT / "docs" / "operations.md"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    code: str
    section: str  # the anchor of the heading above it


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(text):
    """The anchors that GitHub gives to the headings of a text."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def blocks(page):
    text = page.read_text()
    return [Block(*match.groups(), anchors(text[: match.start()])[-1]) for match in BLOCK.finditer(text)]
