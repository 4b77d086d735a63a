"""A map of the busiest flows of a release of trips."""

import numpy as np
from markupsafe import Markup

from privgeo_tasks import checkpoints
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.geo.bisection import Bisection
from privgeo_tasks.measurements.trips import ends_m
from privgeo_tasks.release import preview
from privgeo_tasks.workspace.job import Job

ZONES = 40
MOST_FLOWS = 150
SIDE, MARGIN = 600, 40  # in pixels, as are the next two
WIDEST_LINE, WIDEST_CIRCLE = 9, 10
BEND = 0.12  # of a flow's length
COLOUR = "#2f7fc1"


def flow_map(job: Job) -> Markup | None:
    """The release's flows as a figure with an inline SVG and a caption. It is None unless the rows are trips."""
    if not (end := job.contract.destination):
        return None
    sample = preview.load(job, [*checkpoints.COLUMNS.load(job), *end.numbers])
    return draw_flows(*ends_m(end, sample))


def draw_flows(origins_m: Floats, destinations_m: Floats) -> Markup:
    """Draw an arc for each of the busiest flows between zones, and a circle for the trips that start in each zone."""
    points_m = np.hstack([origins_m, destinations_m])
    zones = Bisection.fit(points_m, ZONES)
    shares = np.zeros((len(zones), len(zones)))
    np.add.at(shares, (zones.locate(origins_m), zones.locate(destinations_m)), 1 / origins_m.shape[1])
    between = shares - np.diag(np.diag(shares))

    east_m, north_m = zones.centres_m(points_m)
    span_m = max(np.ptp(east_m), np.ptp(north_m), 1)
    places = (east_m - east_m.min() + 1j * (north_m.max() - north_m)) * SIDE / span_m + MARGIN * (1 + 1j)
    busiest = np.argsort(-between, axis=None, kind="stable")[: min(MOST_FLOWS, np.count_nonzero(between))]
    arcs = [
        _arc(places[start], places[stop], between[start, stop], between.max())
        for start, stop in zip(*np.unravel_index(busiest[::-1], between.shape), strict=True)
    ]
    leaving = shares.sum(axis=1)
    circles = [
        f'<circle cx="{place.real:.0f}" cy="{place.imag:.0f}" r="{WIDEST_CIRCLE * (share / leaving.max()) ** 0.5:.1f}">'
        f"<title>{share:.1%} of trips start here, and {within:.1%} stay in this zone</title></circle>"
        for place, share, within in zip(places, leaving, np.diag(shares), strict=True)
    ]
    width, height = places.real.max() + MARGIN, places.imag.max() + MARGIN
    return Markup(
        f'<figure><svg viewBox="0 0 {width:.0f} {height:.0f}" role="img" aria-label="The busiest flows of trips" '
        f'style="display:block;width:100%;max-height:{SIDE}px">'
        f'<g fill="none" stroke="{COLOUR}" stroke-linecap="round">{"".join(arcs)}</g>'
        f'<g fill="currentColor" fill-opacity="0.45">{"".join(circles)}</g></svg>'
        f"<figcaption>The {len(arcs)} busiest flows between {len(zones)} zones, which carry "
        f"{between.flat[busiest].sum():.0%} of the released trips. Another {np.trace(shares):.0%} stay in their zone. "
        "A wider arc has more trips, and travel along it is clockwise. A larger circle is the start of more trips. "
        f"North is up, and the zones span {span_m / 1000:,.1f} km.</figcaption></figure>"
    )


def _arc(start: complex, stop: complex, share: float, largest_share: float) -> str:
    bend, weight = (start + stop) / 2 - 1j * BEND * (stop - start), share / largest_share
    return (
        f'<path d="M{start.real:.0f} {start.imag:.0f}Q{bend.real:.0f} {bend.imag:.0f} {stop.real:.0f} {stop.imag:.0f}" '
        f'stroke-width="{WIDEST_LINE * weight:.1f}" stroke-opacity="{0.3 + 0.5 * weight:.2f}">'
        f"<title>{share:.2%} of trips</title></path>"
    )
