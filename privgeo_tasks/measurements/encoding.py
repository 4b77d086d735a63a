"""Turns plain values, arrays and privgeo's dataclasses into JSON and back, without pickle."""

import base64
import hashlib
import sys
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from privgeo_tasks.common import files

COMPRESSION = "zstd"

Parts = dict[str, list[Any]]  # bytes, arrays and dataclasses, by their digests, each after those that it holds


class Codec:
    """An encoder and decoder of questions. Equal parts are written once, and read back as one object.

    That holds across all the values that one codec handles. A dataclass is stored by its name and its fields' names,
    so renaming either makes stored questions unreadable, but moving it does not.
    """

    def __init__(self) -> None:
        self._objects: dict[str, Any] = {}
        self._digests: dict[int, str] = {}  # by the `id` of each of those objects

    def encode(self, value: Any) -> tuple[Any, Parts]:
        """The value as JSON, and the parts that it refers to and that this codec has not yet decoded."""
        parts: Parts = {}
        return self._encode(value, parts), parts

    def decode(self, encoded: Any, parts: Parts) -> Any:
        """The value that was encoded. Its arrays are read-only, since they may be shared."""
        for digest, (kind, *content) in parts.items():
            if digest not in self._objects:
                self._objects[digest] = _build(kind, *map(self._decode, content))
                self._digests[id(self._objects[digest])] = digest
        return self._decode(encoded)

    def _encode(self, value: Any, parts: Parts) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, int | float | str):
            return value
        if type(value) in (list, tuple, dict):
            items = value.items() if isinstance(value, dict) else value
            return {type(value).__name__: [self._encode(item, parts) for item in items]}
        if isinstance(value, bytes):  # named before it is compressed, so that no library's version changes a digest
            digest = hashlib.sha256(value).hexdigest()[:32]
            if digest not in self._objects and digest not in parts:
                parts[digest] = ["bytes", len(value), base64.b64encode(pa.compress(value, COMPRESSION)).decode()]
        elif not (digest := self._digests.get(id(value), "")):
            part = [self._encode(item, parts) for item in _take_apart(value)]
            digest = files.digest_json(part)[:32]
            if digest not in self._objects:
                parts[digest] = part
        return {"part": digest}

    def _decode(self, encoded: Any) -> Any:
        if not isinstance(encoded, dict):
            return encoded
        ((kind, content),) = encoded.items()
        if kind == "part":
            return self._objects[content]
        return {"list": list, "tuple": tuple, "dict": dict}[kind](map(self._decode, content))


def _take_apart(value: Any) -> list[Any]:
    """The kind of an array or dataclass, followed by what `_build` needs to make it again."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return ["array", value.dtype.str, value.shape, value.tobytes()]
    if type(value).__name__ == "csr_array":
        return ["sparse", (value.data, value.indices, value.indptr), value.shape]
    if _is_ours(kind := type(value)):
        return ["dataclass", kind.__name__, {name: getattr(value, name) for name in _field_names(kind)}]
    raise TypeError(f"A {type(value).__name__} cannot be stored as a question.")


def _build(kind: str, *content: Any) -> Any:
    match kind, *content:
        case "bytes", length, text:
            return pa.decompress(base64.b64decode(text), length, COMPRESSION, asbytes=True)
        case "array", dtype, shape, bytes(cells):
            return np.frombuffer(cells, dtype).reshape(shape)
        case "sparse", arrays, shape:
            from scipy.sparse import csr_array  # slow to load, and only one stage needs it

            return csr_array(arrays, shape=shape, copy=True)
        case "dataclass", name, dict(values):
            return _dataclass_named(name, frozenset(values))(**values)
    raise TypeError(f"A stored question holds an unknown {kind}.")


@cache
def _dataclass_named(name: str, field_names: frozenset[str]) -> type:
    """Find privgeo's dataclass of this name and these fields, in any loaded module, so that a class may be moved."""
    modules = [module for path, module in sys.modules.copy().items() if path.startswith("privgeo_tasks.")]
    named = {found for module in modules if isinstance(found := vars(module).get(name), type) and _is_ours(found)}
    matches = [found for found in named if set(_field_names(found)) == field_names]
    if len(matches) != 1:
        raise TypeError(f"A stored question holds a {name}, which {len(matches)} classes match.")
    return matches[0]


def _is_ours(kind: type) -> bool:
    return is_dataclass(kind) and kind.__module__.startswith("privgeo_tasks.")


def _field_names(kind: type) -> list[str]:
    return [field.name for field in fields(kind) if field.init]
