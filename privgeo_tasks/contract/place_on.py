"""The contract's `place_on` section."""

from privgeo_tasks.contract.base import LocalPath, Name, Section


class PlaceOn(Section):
    """A public layer on which every released point lies, such as streets, addresses or buildings."""

    path: LocalPath
    """The public file of lines, points or polygons. It must not be made from the records."""
    layer: Name | None = None
    """The layer, where the file has several."""
    weight: Name | None = None
    """Its column of how likely records are: for each metre of a line, or for the whole of a point or polygon."""
