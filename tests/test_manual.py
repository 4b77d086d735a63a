"""The manual's links resolve, its code blocks run as they are shown, and the commands in its sentences parse."""

import re
import shlex
from importlib.util import find_spec

import pytest
from typer.main import get_command

from privgeo_tasks.cli import app
from privgeo_tasks.contract.loading import parse_section, read_declared
from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from tests.support.manual import folders
from tests.support.manual.pages import OPERATIONS, PAGES, Block, anchors, blocks, prose
from tests.support.manual.reader import prints_as_shown
from tests.support.programs import ROOT

MAKEFILES = "".join((ROOT / name).read_text() for name in ("Makefile", ".ci/checks.mk", "deploy/airflow.mk"))


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def links(page):
    """Each link within the project, as its file and its anchor."""
    targets = (target.partition("#") for target in re.findall(r"\]\(([^)]+)\)", prose(page)) if "://" not in target)
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets]


@each(PAGES)
def test_links_resolve(page):
    broken = [
        (path, anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path.read_text()))
    ]

    assert not broken


def test_the_readme_links_to_every_page():
    assert set(ROOT.glob("docs/**/*.md")) <= {path for path, _ in links(ROOT / "README.md")}


@each(PAGES)
def test_a_source_in_a_sentence_parses(page, tmp_path):
    for source in re.findall(r"`(\{(?:path|table): .*?\})`", prose(page)):
        (tmp_path / "source.yaml").write_text(source)
        parse_section(Source, read_declared(tmp_path / "source.yaml"), source)


def commands(page):
    """The words of each command that a page names in a sentence or a table."""
    spans = re.findall(r"`([^`]+)`", prose(page))
    found = (re.match(r"(?:\w+=\S+ )*((?:privgeo|make|python -m) [^>|]*)", span) for span in spans)
    return [shlex.split(match[1]) for match in found if match]


def parse_privgeo(words):
    """Raise if the command has no such subcommand or option, or is given too many arguments."""
    command = get_command(app)
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    context = command.context_class(command)
    _, left_over, _ = command.make_parser(context).parse_args(list(words))
    assert not left_over


@each(PAGES)
def test_a_command_in_a_sentence_parses(page):
    for program, *words in commands(page):
        if program == "privgeo":
            parse_privgeo(words)
        elif program == "make":
            assert all("=" in word or f"\n{word}:" in MAKEFILES for word in words), words
        else:
            assert find_spec(words[1]), words


def test_the_checks_can_fail():
    assert prints_as_shown("a\nWrote 1,100 rows\nb", "...\nWrote 1,000 rows\n...")
    assert not prints_as_shown("Wrote 3,000 rows", "Wrote 1,000 rows")
    assert not prints_as_shown("Read 1,000 rows", "Wrote 1,000 rows")
    with pytest.raises(Exception, match="No such option"):
        parse_privgeo(["run", "sales.yaml", "--quickly"])


@each(PAGES)
def test_no_block_is_written_in_a_way_that_the_tests_would_miss(page):
    assert not re.findall(r"^.*(?:```|~~~|<pre).*|^(?: {4}|\t).*", prose(page), re.MULTILINE)


@pytest.mark.slow
@each([page for page in PAGES if blocks(page) and page != OPERATIONS])  # see live/test_operations_page.py
def test_a_page_runs_as_it_is_shown(page, reader):
    reader.contract = folders.prepare(page)

    reader.follow(blocks(page))


@pytest.mark.parametrize(
    ("language", "code", "failure"),
    [
        ("sh", "false\ntrue\n", AssertionError),
        ("sh", "false | true\n", AssertionError),
        ("console", "$ echo one\ntwo\n", AssertionError),
        ("console", "echo one\n", AssertionError),
        ("pycon", ">>> print(1)\n3\n", AssertionError),
        ("python", "1 / 0\n", ZeroDivisionError),
        ("yaml", "boundary: absent.gpkg\n", InputError),
        ("sql", "SELECT 1\n", KeyError),
        ("", "true\n", KeyError),
    ],
)
def test_a_block_that_is_wrong_or_cannot_be_run_fails(reader, language, code, failure):
    reader.contract = folders.CONTRACT

    with pytest.raises(failure):
        reader.follow([Block(language, code, "")])
