"""The JSON form."""

import dataclasses
import importlib
import json
import pkgutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelmon import model
from accelmon.model import codec
from accelmon.model.device import Device
from accelmon.model.job import Program


@given(st.text())
def test_any_argument_survives_the_round_trip(argument):
    program = Program(arguments=(argument + "\udcff",))  # as a file name that is not UTF-8

    assert codec.convert(codec.parse(codec.indented(codec.to_json(program))), Program) == program


@pytest.mark.parametrize("beside", ["", "\\", "größe 日本", "\udcff"])
def test_json_holds_no_character_that_a_terminal_acts_on(beside):
    bidi = [0x61C, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
    for control in map(chr, [0x1B, *range(0x7F, 0xA0), 0x2028, 0x2029, *bidi]):
        value = {control: [beside + control]}
        compact = codec.to_json(value)
        for text in (compact, codec.indented(compact)):
            assert control not in text
            assert json.loads(text) == codec.parse(text) == value
    assert codec.to_json("größe 日本") == '"größe 日本"'


def test_new_fields_are_ignored_and_numbers_that_are_not_finite_are_unknown():
    text = (
        '{"id": "a", "kind": "gpu", "state": "ok", "power_w": NaN, "util_percent": 1e999, "x": 1}'
    )

    assert codec.convert(codec.parse(text), Device) == Device(id="a", kind="gpu", state="ok")


def test_a_bom_from_an_editor_is_passed_over():
    content = '{"id": "é", "kind": "gpu", "state": "ok"}'.encode("utf-8-sig")

    assert codec.read(content, Device) == Device(id="é", kind="gpu", state="ok")


def test_every_field_is_written_even_if_it_was_absent_when_read():
    device = codec.convert({"id": "a", "kind": "gpu", "state": "ok"}, Device)

    assert json.loads(codec.to_json(device))["power_w"] is None
    for module in pkgutil.iter_modules(model.__path__):
        members = vars(importlib.import_module(f"accelmon.model.{module.name}")).values()
        assert all(
            "__slots__" in vars(kind)
            for kind in members
            if dataclasses.is_dataclass(kind) and isinstance(kind, type)
        )
