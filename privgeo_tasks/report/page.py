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
SCRIPTS = ("view.js", "backdrop.js", "features.js", "map.js")  # each uses only those before it

# OpenStreetMap refuses a request that names no referring site, and a page that is opened from a disk has none to name.
STREET_MAPS = {
    "served": {
        "host": "https://tile.openstreetmap.org",
        "path": "/{z}/{x}/{y}.png",
        "credit": "© OpenStreetMap contributors, openstreetmap.org/copyright",
    },
    "local": {
        "host": "https://server.arcgisonline.com",
        "path": "/ArcGIS/rest/services/World_Street_Map/MapServer/tile/{z}/{y}/{x}",
        "credit": "Tiles © Esri, HERE, Garmin, USGS, OpenStreetMap contributors and others",
    },
}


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
    style, *scripts = ((TEMPLATES / name).read_text(encoding="utf-8") for name in ("style.css", *SCRIPTS))
    script = "".join(['"use strict";\n', *scripts])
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
