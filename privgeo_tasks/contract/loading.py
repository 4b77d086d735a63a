"""From a YAML file to a contract, or to an error that names the key, what was found and what to write."""

import difflib
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from privgeo_tasks.contract.base import Section, meanings
from privgeo_tasks.contract.model import Contract
from privgeo_tasks.errors import InputError

Parsed = TypeVar("Parsed", bound=Section)

MAX_BYTES = 1 << 20
MAX_DEPTH = 12
MAX_ALIASES = 400
MAX_PROBLEMS_SHOWN = 10
UNDECIDED = "TODO"  # what `privgeo init` writes where only the custodian can choose
NOTHING = ("", "null", "Null", "NULL", "~")

_ADVICE = {
    "float_parsing": "write a number, such as 0.5 or 1e-6",
    "float_type": "write a number",
    "int_parsing": "write a whole number",
    "bool_parsing": "write true or false",
    "string_type": "write text",
    "tuple_type": "write a list, such as [a, b]",
    "dict_type": "write keys with their values, such as {key: value}",
    "model_type": "write keys with their values, such as {key: value}",
}
_YAML_ADVICE = {
    "cannot start any token": "Indent with spaces, not tabs, and put quotes around a value that starts with @, % or `.",
    "tab character": "Indent with spaces, not tabs.",
    "while parsing a quoted scalar": "Put a Windows path in single quotes, or write it with /.",
    "alias": "Put quotes around a value that starts with *.",
    "flow mapping": "Put quotes around a value that holds { } [ ] or a comma.",
    "block mapping": "Check its indentation, and put quotes around a value that starts with { or [.",
}


class _TextLoader(yaml.CBaseLoader):
    """A YAML loader that leaves every scalar as text, for the model to type: 1e-6 is a number, NO and 007 are not."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"`{key.value}` is written twice", problem_mark=key.start_mark)
                seen.add(key.value)
        # A key with nothing after it is as good as left out.
        node.value = [(key, value) for key, value in node.value if value.value not in NOTHING or value.style]
        mapping: dict[Any, Any] = super().construct_mapping(node, deep=True)
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise yaml.MarkedYAMLError(problem="`<<` takes keys with their values", problem_mark=node.start_mark)
            mapping = defaults | mapping
        return mapping


def load_contract(path: Path) -> Contract:
    """Read and check a contract file."""
    return parse_contract(read_declared(path), path.absolute().parent, name=str(path))


def read_declared(path: Path) -> Any:
    """The file's keys and values, unchecked, with every scalar as text."""
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        if b"\0" not in text:  # so not UTF-16
            text = text.replace("\xa0".encode(), b" ")  # as in text that was copied from a web page
        _refuse_oversized(text, path)
        return yaml.load(text, _TextLoader)
    except OSError as error:
        raise InputError(f"Cannot read the contract {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = next((advice for symptom, advice in _YAML_ADVICE.items() if symptom in str(error)), "")
        raise InputError(f"{path}{line} is not valid YAML: {error.problem}. {advice}".strip()) from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not a YAML contract. Save it as text, in UTF-8.") from None


def parse_contract(declared: Any, folder: Path, name: str = "The contract") -> Contract:
    """Check declared keys and values, and return them as a contract. Relative paths start from `folder`."""
    if declared is None:
        raise InputError(f"{name} is empty; write keys with their values, as `privgeo init FILE` does.")
    if undecided := [f"{key}: {_meaning(key.split('.'))}" for key in _undecided(declared)]:
        raise InputError("\n  ".join([f"{name} still has choices to make. Replace {UNDECIDED} at:", *undecided]))
    return parse_section(Contract, declared, name, folder)


def parse_section(section: type[Parsed], declared: Any, name: str, folder: Path = Path()) -> Parsed:
    """Check one section of a contract. The refusal lists its problems under `name`."""
    try:
        return section.model_validate(declared, context={"folder": folder.absolute()})
    except ValidationError as error:
        problems = list(dict.fromkeys(_problems(error.errors())))[:MAX_PROBLEMS_SHOWN]
        raise InputError("\n  ".join([f"{name} cannot be used:", *problems])) from None


def _refuse_oversized(text: bytes, path: Path) -> None:
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 20} MB, the limit for a contract.")
    depth = aliases = 0
    for event in yaml.parse(text, _TextLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        if depth > MAX_DEPTH or aliases > MAX_ALIASES:
            raise InputError(f"{path} is past the limit for a contract: {MAX_DEPTH} levels and {MAX_ALIASES} aliases.")


def _undecided(declared: Any, section: type[Section] = Contract) -> Iterator[str]:
    """Yield the dotted keys whose value is still the placeholder that `privgeo init` wrote."""
    for key, value in declared.items() if isinstance(declared, Mapping) else ():
        if key in section.model_fields:
            inner = section.model_fields[key].annotation
            if value == UNDECIDED:
                yield key
            elif isinstance(inner, type) and issubclass(inner, Section):
                yield from (f"{key}.{rest}" for rest in _undecided(value, inner))


def _meaning(location: Sequence[int | str]) -> str | None:
    """Return the description of the key at `location`."""
    return meanings(_section_of(location)).get(str(location[-1]))


def _problems(errors: list[ErrorDetails]) -> Iterator[str]:
    """Yield a line for each of pydantic's errors, with the key, what was found and what to write."""
    for error in errors:
        location, found = list(error["loc"]), error["input"]
        if location[:2] == ["privacy", "unit"] and len(location) > 2:
            # pydantic reports both forms of a unit; only the one that was attempted helps.
            if len(location) == 3:
                if not isinstance(found, Mapping):
                    yield f"privacy.unit: found {reprlib.repr(found)}; write record, or {{column: id, max_records: 3}}"
                continue
            del location[2]
        if error["type"] == "missing" and isinstance(location[-1], int):
            yield f"{_dotted(location[:-1])}: found {reprlib.repr(found)}; add the missing values"
        elif error["type"] == "missing":
            yield f"{_dotted(location)}: missing. {_meaning(location)}"
        elif error["type"] == "extra_forbidden":
            known = list(_section_of(location).model_fields)
            close = difflib.get_close_matches(str(location[-1]).lower(), known, n=1)
            advice = f"did you mean `{close[0]}`?" if close else f"write one of {', '.join(known)}"
            yield f"{_dotted(location)}: unknown key; {advice}"
        elif error["type"] == "value_error" and isinstance(found, Mapping):
            yield f"{_dotted(location)}: {_advice(error)}" if location else _advice(error)
        elif error["type"] == "model_type" and location[:1] == ["columns"]:
            yield f"{_dotted(location)}: found {reprlib.repr(found)}; write its keys, such as {{type: integer}}"
        elif error["type"] == "too_long" and location[-1] in ("bounds", "extent"):
            yield f"{_dotted(location)}: found {reprlib.repr(found)}; too many numbers: write none with a comma in it"
        else:
            yield f"{_dotted(location) or 'the file'}: found {reprlib.repr(found)}; {_advice(error)}"


def _advice(error: ErrorDetails) -> str:
    message = error["msg"].removeprefix("Value error, ").replace("Input should be", "it must be")
    return _ADVICE.get(error["type"], message)


def _dotted(location: list[int | str]) -> str:
    return ".".join(map(str, location))


def _section_of(location: Sequence[int | str]) -> type[Section]:
    """The model that holds the last key of `location`."""
    section: type[Section] = Contract
    keys = iter(location[:-1])
    for key in keys:
        annotation = section.model_fields[str(key)].annotation
        if getattr(annotation, "__origin__", None) is dict:
            next(keys, None)  # a name that the user chose
        options = (annotation, *get_args(annotation))
        section = next(kind for kind in options if isinstance(kind, type) and issubclass(kind, Section))
    return section
