"""The manual's links resolve, its contracts and commands parse, and its tutorial and guides print what they show."""

import ast
import contextlib
import doctest
import io
import math
import os
import re
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from pydantic import TypeAdapter
from typer.main import get_command

from privgeo_tasks.cli import app
from privgeo_tasks.contract import Contract, parse_contract
from privgeo_tasks.contract.loading import read_declared
from tests.support import town
from tests.support.programs import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")])
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
MAKEFILES = "".join((ROOT / name).read_text() for name in ("Makefile", ".ci/checks.mk", "deploy/airflow.mk"))


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, *languages):
    return [(language, code) for language, code in BLOCK.findall(page.read_text()) if language in languages]


def prose(page):
    return BLOCK.sub("", page.read_text())


def links(page):
    """Each link within the project, as its file and its anchor."""
    targets = (target.partition("#") for target in re.findall(r"\]\(([^)]+)\)", prose(page)) if "://" not in target)
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets]


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each(PAGES)
def test_links_resolve(page):
    broken = [
        (path, anchor) for path, anchor in links(page) if not path.exists() or (anchor and anchor not in anchors(path))
    ]

    assert not broken


def test_the_readme_links_to_every_page():
    assert set(ROOT.glob("docs/**/*.md")) <= {path for path, _ in links(ROOT / "README.md")}


def named_file(code):
    """The file that a YAML block names in its first line, if it does."""
    match = re.match(r"# (\S+\.yaml)\n", code)
    return match and match[1]


@each(PAGES)
def test_contracts_parse(page, tmp_path):
    shown = [code for _, code in blocks(page, "yaml")]
    shown += [f"source: {source}" for source in re.findall(r"`(\{(?:path|table): .*?\})`", prose(page))]
    for code in shown:
        (tmp_path / "shown.yaml").write_text(code)
        declared, name = read_declared(tmp_path / "shown.yaml"), named_file(code)
        if name and name.startswith("examples/"):
            assert declared == read_declared(ROOT / name)
        if "dataset" in declared:
            parse_contract(declared, tmp_path)
        else:  # a part of a contract
            for key, value in declared.items():
                TypeAdapter(Contract.model_fields[key].annotation).validate_python(value, context={"folder": tmp_path})


def commands(page):
    """The words of each command that a page shows, in a block or within a sentence."""
    lines = [line.removeprefix("$ ") for _, code in blocks(page, "sh", "console") for line in code.splitlines()]
    lines += re.findall(r"^    (\S.*)", prose(page), re.MULTILINE) + re.findall(r"`([^`]+)`", prose(page))
    found = (re.match(r"(?:\w+=\S+ )*((?:privgeo|make|python -m) [^>|]*)", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in found if match]


def parse_privgeo(words):
    """Raise if the command has no such subcommand or option, or is given too many arguments."""
    command = get_command(app)
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    context = command.context_class(command)
    _, left_over, _ = command.make_parser(context).parse_args(list(words))
    assert not left_over


@each(PAGES)
def test_commands_parse(page):
    for _, code in blocks(page, "python"):
        ast.parse(code)
    for program, *words in commands(page):
        if program == "privgeo":
            parse_privgeo(words)
        elif program == "make":
            assert all("=" in word or f"\n{word}:" in MAKEFILES for word in words), words
        else:
            assert find_spec(words[1]), words


def prints_as_shown(printed, shown):
    """Whether the output is as shown, where `...` is any text and a number may be off by a factor of two."""
    pieces = re.split(rf"(\.\.\.|{NUMBER}|\s+)", shown.strip())
    numbers = [piece for piece in pieces if re.fullmatch(NUMBER, piece)]
    wildcards = {"...": ".*?"} | dict.fromkeys(numbers, f"({NUMBER})")
    pattern = "".join(r"\s+" if piece.isspace() else wildcards.get(piece, re.escape(piece)) for piece in pieces)
    match = re.fullmatch(pattern, printed.strip(), re.DOTALL)
    return bool(match) and all(
        math.isclose(*(float(number.replace(",", "")) for number in pair), rel_tol=0.5)
        for pair in zip(numbers, match.groups(), strict=True)
    )


def test_the_checks_can_fail():
    assert prints_as_shown("a\nWrote 1,100 rows\nb", "...\nWrote 1,000 rows\n...")
    assert not prints_as_shown("Wrote 3,000 rows", "Wrote 1,000 rows")
    assert not prints_as_shown("Read 1,000 rows", "Wrote 1,000 rows")
    with pytest.raises(Exception, match="No such option"):
        parse_privgeo(["run", "sales.yaml", "--quickly"])


def run_console(code):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"}
    for step in re.split(r"^\$ ", code, flags=re.MULTILINE)[1:]:
        line, shown = step.split("\n", 1)
        done = subprocess.run(line, shell=True, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert done.returncode == 0, done.stdout.decode()
        yield line, done.stdout.decode(), shown


def run_python(code):
    names = {}
    for example in doctest.DocTestParser().get_examples(code):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(example.source, names)
        yield example.source, printed.getvalue(), example.want


def follow(page):
    """Do what a page says, in the current folder: save its contracts, and run its commands and its Python."""
    assert blocks(page, "console")
    for language, code in blocks(page, "yaml", "console", "pycon"):
        if language != "yaml":
            for line, printed, shown in (run_console if language == "console" else run_python)(code):
                assert prints_as_shown(printed, shown), f"{line}\n{printed}"
        elif not named_file(code).startswith("examples/"):
            Path(named_file(code)).write_text(code)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Stands in for the project's folder."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows(project, monkeypatch):
    town.new_home(project / "tutorial" / "home")
    monkeypatch.chdir("tutorial")
    monkeypatch.setenv("PRIVGEO_HOME", str(Path("home").absolute()))

    follow(ROOT / "docs" / "tutorial.md")


@pytest.mark.slow
@each(GUIDES)
def test_a_guide_prints_what_it_shows(page, project):
    follow(page)
