"""A reader of the manual, who types each code block as it is shown."""

import contextlib
import doctest
import io
import math
import os
import re
import subprocess
import sys
import tempfile
from itertools import takewhile
from pathlib import Path
from unittest import mock

import yaml

from privgeo_tasks.contract.loading import read_declared
from tests.support import town
from tests.support.programs import ROOT

NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
PROJECT_FILES = ["Makefile", ".ci", "pyproject.toml", "requirements.lock", "docker-compose.yaml"]
PROJECT_FILES += ["benchmarks", "deploy", "examples", "tests"]
# `make` installs nothing, since the tests run in what it has installed. `make test` only says what it would do.
PRELUDE = """
set -e
make() {
    if [ "$*" = test ]; then set -- --dry-run test; fi
    command make --old-file=.venv/core --old-file=.venv/all "$@"
}
"""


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


def is_released_by(blocks, contract_file):
    """Whether a command in these blocks releases the contract, before they show another."""
    command = re.compile(rf"^(\$ )?privgeo (run|backfill) {contract_file}(?!.*--dry-run)", re.MULTILINE)
    return any(command.search(block.code) for block in takewhile(lambda block: block.language != "yaml", blocks))


class Reader:
    """Works in the current folder. As in one terminal, a block's `cd`, `export` and Python names last to the next.

    A YAML block that names no file is a part of a contract. It replaces those keys of `contract`, as sales.yaml.
    """

    def __init__(self):
        self.prelude, self.names, self.contract = PRELUDE, {}, {}

    @classmethod
    @contextlib.contextmanager
    def in_project(cls, folder, key_file):
        """Start in a stand-in for the project's folder. Every home gets this key, and so the same noise each time."""
        folder.mkdir()
        for name in PROJECT_FILES:
            (folder / name).symlink_to(ROOT / name)
        (folder / ".venv").symlink_to(sys.prefix)
        settings = {"PRIVGEO_KEY_FILE": str(key_file), "PYTHONUNBUFFERED": "1", "MAKEFLAGS": ""}
        settings["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        with contextlib.chdir(folder), mock.patch.dict(os.environ, settings):
            yield cls()

    def follow(self, blocks):
        """Run the blocks in order. Each contract is released: by a command that follows it, or else at once."""
        runners = {"sh": self.sh, "console": self.console, "python": self.python, "pycon": self.pycon}
        for number, (language, code, _) in enumerate(blocks):
            if language != "yaml":
                runners[language](code)
            elif not is_released_by(blocks[number + 1 :], contract_file := self.save(code)):
                town.release(contract_file, label=f"block-{number}")

    def save(self, code):
        """Save a contract, and return its path. One that is a bundled example must equal it."""
        named = re.match(r"# (\S+\.yaml)\n", code)
        path, shown = Path(named[1] if named else "sales.yaml"), Path("shown.yaml")
        shown.write_text(code)
        if path.is_relative_to("examples"):
            assert read_declared(shown) == read_declared(path)
        elif named:
            shown.replace(path)
        else:
            path.write_text(yaml.safe_dump(self.contract | read_declared(shown), sort_keys=False))
        return path

    def sh(self, code):
        """Run commands in bash, and return what they print. Each must succeed."""
        with tempfile.NamedTemporaryFile() as state:
            done = subprocess.run(
                ["bash", "-c", f"{self.prelude}\nset -o pipefail\n{code}\n[ $? = 0 ]\nenv -0 > {state.name}"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                start_new_session=True,  # with no terminal, nothing can prompt whoever runs the tests
            )
            assert done.returncode == 0, f"{code}\n{done.stdout}"
            left = dict(pair.split("=", 1) for pair in os.fsdecode(state.read()).split("\0") if pair)
        os.environ.clear()
        os.environ.update(left)
        os.chdir(left["PWD"])
        return done.stdout

    def console(self, code):
        before, *steps = re.split(r"^\$ ", code, flags=re.MULTILINE)
        assert not before
        for step in steps:
            line, shown = step.split("\n", 1)
            printed = self.sh(line)
            assert prints_as_shown(printed, shown), f"{line}\n{printed}"

    def python(self, code):
        """Run Python, and return what it prints."""
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, self.names)
        return printed.getvalue()

    def pycon(self, code):
        assert code.startswith(">>> ")
        for example in doctest.DocTestParser().get_examples(code):
            printed = self.python(example.source)
            assert prints_as_shown(printed, example.want), f"{example.source}{printed}"
