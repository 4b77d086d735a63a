"""One self-contained HTML file from a template. Whatever a template is given is escaped."""

import base64
import hashlib
import os
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from privgeo_tasks import __version__
from privgeo_tasks.common import wording
from privgeo_tasks.errors import InputError
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import CERTIFICATE_NAME

TEMPLATES = Path(__file__).with_name("templates")


def render(template: str, **facts: Any) -> str:
    """The page that a template makes of the given facts."""
    return _environment().get_template(template).render(facts)


def check_name(path: Path, home: Home) -> None:
    """Refuse a path at which a page could overwrite a source or a contract, or be published with a release."""
    # Writing replaces a link and does not follow it, so only the folder is resolved.
    folder = path.parent.resolve()
    kept = [home.releases, home.root / "work", *home.releases.glob("*")]
    is_elsewhere = not folder.is_relative_to(home.root.resolve())
    if (
        any(folder.is_relative_to(place.resolve()) for place in kept)
        or (folder / CERTIFICATE_NAME).exists()
        or (is_elsewhere and "releases" in folder.parts)
    ):
        raise InputError(f"{path} is where releases are kept, and only promotion writes there. Name another folder.")
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir() or not os.access(path.parent, os.W_OK | os.X_OK):
        raise InputError(
            f"Cannot write a page to {path}. Name a file that ends in .html, in a folder you can write to."
        )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # each template is rendered once, so compiling is most of its cost
    )
    style, script = ((TEMPLATES / name).read_text(encoding="utf-8") for name in ("style.css", "map.js"))
    environment.globals.update(
        version=__version__,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    environment.filters.update(
        about=wording.about, percent=wording.percent, distance=wording.length, thousands="{:,}".format
    )
    return environment
