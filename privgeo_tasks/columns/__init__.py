"""The column types. Each has one description, of how it is read, bounded, modelled, scored, written and shown.

To add one, give its name and keys in contract/columns.py, describe it in a subclass of `ColumnType`, and list it here.
"""

from privgeo_tasks.columns.categorical import Boolean, Category
from privgeo_tasks.columns.column_type import ColumnType
from privgeo_tasks.columns.numeric import Integer, Number
from privgeo_tasks.columns.temporal import Date, Datetime
from privgeo_tasks.contract import Column

COLUMN_TYPES: dict[str, type[ColumnType]] = {
    "integer": Integer,
    "number": Number,
    "category": Category,
    "boolean": Boolean,
    "date": Date,
    "datetime": Datetime,
}


def type_of(column: Column) -> ColumnType:
    """The description of a column's `type`. A name with no description is an error, never a default."""
    return COLUMN_TYPES[column.type](column)
