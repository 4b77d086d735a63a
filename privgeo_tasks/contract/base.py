"""What every part of a contract shares."""

import ast
import inspect
import zoneinfo
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo


def meanings(section: type[BaseModel]) -> dict[str, str]:
    """Return the docstring under each key of a section.

    pydantic can collect them, but only on import, which would add a tenth to the start of every stage.
    """
    classes = [each for each in reversed(section.__mro__) if issubclass(each, Section)]
    definitions = [node for each in classes for node in ast.parse(inspect.getsource(each)).body]
    found = {}
    for pair in (pair for node in definitions if isinstance(node, ast.ClassDef) for pair in pairwise(node.body)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(docstring))):
                found[key] = inspect.cleandoc(docstring)
    return found


def _add_meanings(schema: dict[str, Any], section: type[BaseModel]) -> None:
    for key, meaning in meanings(section).items():
        schema["properties"][key]["description"] = meaning


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        json_schema_extra=_add_meanings,
        defer_build=True,
    )


def _beside_contract(path: str, info: ValidationInfo) -> str:
    if "://" in path or path.replace("\\", "/").startswith("/vsi"):
        raise ValueError("write the path of a local file; URLs and /vsi paths are not read")
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return str(folder / Path(path).expanduser())


def _known_timezone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("write an IANA time zone, such as UTC or America/Los_Angeles") from None
    return name


Name = Annotated[str, Field(min_length=1, max_length=200)]
LocalPath = Annotated[str, Field(min_length=1), AfterValidator(_beside_contract)]
Timezone = Annotated[str, AfterValidator(_known_timezone)]
