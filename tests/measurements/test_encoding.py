"""Stored questions find their classes by name."""

import json
import sys
from dataclasses import make_dataclass
from types import ModuleType

import numpy as np
import pytest

from privgeo_tasks.measurements.encoding import Codec


def defined_in(monkeypatch, module, name, field):
    kind = make_dataclass(name, [field])
    kind.__module__ = f"privgeo_tasks.{module}"
    monkeypatch.setitem(sys.modules, kind.__module__, ModuleType(kind.__module__))
    setattr(sys.modules[kind.__module__], name, kind)
    return kind


def stored(value):
    return json.loads(json.dumps(Codec().encode(value)))


def test_a_question_is_read_after_its_class_has_moved(monkeypatch):
    with monkeypatch.context() as before:
        question = stored(defined_in(before, "old", "Moved", "edges")((1, 2)))
    moved = defined_in(monkeypatch, "new", "Moved", "edges")
    defined_in(monkeypatch, "unrelated", "Moved", "width")

    assert Codec().decode(*question) == moved((1, 2))


def test_two_classes_with_one_name_and_the_same_fields_are_not_guessed_between(monkeypatch):
    first, _ = (defined_in(monkeypatch, module, "Twin", "edges") for module in ("first", "second"))

    with pytest.raises(TypeError, match="2 classes match"):
        Codec().decode(*stored(first(1)))


def test_a_class_that_is_not_privgeos_own_is_never_built(monkeypatch):
    imported = defined_in(monkeypatch, "importer", "Foreign", "edges")
    question = stored(imported(1))
    imported.__module__ = "elsewhere"

    with pytest.raises(TypeError, match="0 classes match"):
        Codec().decode(*question)


def test_equal_cells_are_stored_once_and_their_digest_does_not_depend_on_the_compression(monkeypatch):
    cells = np.arange(1000.0)
    question, parts = stored([cells, cells.copy(), cells.reshape(10, 100)])

    first, _, table = Codec().decode(question, parts)
    assert (first == cells).all() and table.shape == (10, 100)
    assert [kind for kind, *_ in parts.values()] == ["bytes", "array", "array"]
    monkeypatch.setattr("privgeo_tasks.measurements.encoding.COMPRESSION", "lz4")
    assert stored([cells, cells, cells.reshape(10, 100)])[0] == question
