"""The contract's JSON Schema and its reference page, both from the models that check it."""

import json
from collections.abc import Iterator
from typing import Any

from privgeo_tasks.contract.model import Contract

INTRODUCTION = """\
# The contract

<!-- Generated from the models in privgeo_tasks/contract. After changing one, run: make docs -->

A contract is one YAML file. All that it says is public, so take bounds, categories and the extent from public
knowledge, never from the records. Paths are relative to the file. An unknown key is an error. A contract may have up
to 1 MB, 12 levels and 200 columns. [examples/](../examples) has whole ones, and `privgeo init FILE` starts one.

For completion in an editor, save `privgeo schema > contract.schema.json` and begin the contract with
`# yaml-language-server: $schema=contract.schema.json`.
"""
_TYPES = {"string": "text", "integer": "whole number", "boolean": "true or false", "number": "number"}


def schema() -> dict[str, Any]:
    """Return the contract's JSON Schema."""
    generated = Contract.model_json_schema()
    # Editors read `[1, 2]` as numbers, which a contract takes as text.
    values = generated["$defs"]["Column"]["properties"]["values"]
    values["anyOf"][0]["items"] = {"type": ["string", "number", "boolean"]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **generated}


def page() -> str:
    """Return the text of docs/contract.md."""
    root = Contract.model_json_schema()
    return "\n".join([INTRODUCTION, *_tables("", root, root["$defs"])])


def _tables(path: str, section: dict[str, Any], definitions: dict[str, Any]) -> Iterator[str]:
    """Yield the lines of a section's table of keys, and then those of the sections inside it."""
    yield f"## {f'`{path}`' if path else 'Top level'}\n\n{section['description']}\n"
    yield "| Key | Value | Default | Meaning |\n|---|---|---|---|"
    for key, field in section["properties"].items():
        default = "required" if key in section.get("required", ()) else _default(field.get("default"))
        meaning = field.get("description") or definitions[_name(field)]["description"]
        yield f"| `{key}` | {_kind(field)} | {default} | {' '.join(meaning.split())} |"
    yield ""
    for key, field in section["properties"].items():
        named = field.get("additionalProperties")
        for option in field.get("anyOf", [named or field]):
            if "$ref" in option:
                inner = f"{path}.{key}".lstrip(".") + (".NAME" if named else "")
                yield from _tables(inner, definitions[_name(option)], definitions)


def _name(field: dict[str, Any]) -> str:
    return str(field["$ref"].rpartition("/")[2])


def _default(value: Any) -> str:
    return "" if value is None or isinstance(value, dict | list) else f"`{json.dumps(value).strip(chr(34))}`"


def _kind(field: dict[str, Any]) -> str:
    """Say in words what kind of value a key takes."""
    if "anyOf" in field:
        return " or ".join(_kind(option) for option in field["anyOf"] if option.get("type") != "null")
    if "enum" in field or "const" in field:
        values = ", ".join(f"`{value}`" for value in field.get("enum") or [field["const"]])
        return values.replace("|", r"\|").replace("\t", r"\t")
    if "prefixItems" in field:
        return f"list of {field['maxItems']}"
    if field.get("type") == "array":
        return f"list of {_kind(field['items'])}" if "enum" in field.get("items", {}) else "list"
    limits = f", {field['minimum']:g} to {field['maximum']:g}" if "minimum" in field and "maximum" in field else ""
    return _TYPES.get(field.get("type", ""), "keys, below") + limits


if __name__ == "__main__":
    print(page(), end="")
