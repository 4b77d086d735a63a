"""The contract's `accept` section."""

from privgeo_tasks.contract.base import Name, Section


class Accept(Section):
    """Situations that are refused before any spending, unless they are declared here. Changing this costs no budget."""

    clamped: tuple[Name, ...] = ()
    """Columns in which over a fifth of the values may lie beyond `bounds`, as in a column that is top-coded."""
    lost: tuple[Name, ...] = ()
    """Columns that may come out as nothing but nulls, or mostly as `other`."""
    outside: bool = False
    """Whether over a fifth of the records may be left out, as outside the extent or boundary or with no location."""
    off_layer: bool = False
    """Whether over a fifth of the records may lie far from the `place_on` layer. They count at its nearest position."""
    repeated_geometry: bool = False
    """For `displace` and `public`: whether many features may repeat another's geometry. Their number is not hidden."""
    superseded: tuple[str, ...] = ()
    """Labels of releases that may leave index.json, although a new window covers only part of theirs."""
    likely_block: bool = False
    """Whether to spend on a release that the gate is likely to block."""
