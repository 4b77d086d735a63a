"""What every part of a contract shares."""

import zoneinfo
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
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
