"""A column that no source has, and that the model measures in place of a date: the time since another."""

from privgeo_tasks.contract import Column


class Difference(Column):
    """In each record, the second of two declared columns less the first, clamped to `bounds` of its own."""

    between: tuple[str, str]
