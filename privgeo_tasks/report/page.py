"""One self-contained HTML file from a template. Whatever a template is given is escaped."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from privgeo_tasks import __version__
from privgeo_tasks.common import wording
from privgeo_tasks.errors import InputError
from privgeo_tasks.workspace import destinations
from privgeo_tasks.workspace.home import Home

TEMPLATES = Path(__file__).with_name("templates")


def render(template: str, **facts: Any) -> str:
    """The page that a template makes of the given facts."""
    return _environment().get_template(template).render(facts)


def check_name(path: Path, home: Home) -> None:
    """Refuse a path at which a page could overwrite a source or a contract, or be published with a release."""
    destinations.refuse_among_releases(path, home)
    if path.suffix.lower() not in (".html", ".htm") or not destinations.is_writable(path):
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
