"""report.html: one offline page, made from the certificate and the released data."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from privgeo_tasks.job import Job
from privgeo_tasks.release.reading import Written

MAP_CELLS = 120
MAP_ROWS = 200_000


def render_report(job: Job, certificate: dict[str, Any]) -> str:
    release = Written.of(job)
    points = release.sample(MAP_ROWS)
    west, south, east, north = release.frame.bounds_m
    cell_m = max(east - west, north - south) / MAP_CELLS
    cells, counts = np.unique(
        np.nan_to_num([points.x_m - west, north - points.y_m]) // cell_m, axis=1, return_counts=True
    )
    shades = np.log1p(counts) / np.log1p(counts.max(initial=1))
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    return templates.get_template("report.html").render(
        certificate, size=((east - west) / cell_m, (north - south) / cell_m), cells=zip(*cells, shades, strict=True)
    )
