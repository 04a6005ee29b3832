"""Finds the models, optimizers and strategies of a tf.function, by reading its code."""

from __future__ import annotations

import dis
import functools
import inspect
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

from tensorflow.python.eager.def_function import Function
from tensorflow.python.eager.polymorphic_function.tf_method_target import TfMethodTarget

from .keras_objects import PACKAGES

LIBRARIES = {*PACKAGES, "tensorflow", *getattr(sys, "stdlib_module_names", ())}


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _instructions(inner)


class _Reader:
    def __init__(self, function: Any) -> None:
        self.package = str(function.python_function.__module__).partition(".")[0]
        self.attributes = {"__call__"}  # All that the code so far reads, of any object.

    def is_users(self, module: Mapping[str, Any]) -> bool:
        package = str(module.get("__name__")).partition(".")[0]
        is_installed = "-packages/" in str(module.get("__file__"))
        return package not in LIBRARIES and (package == self.package or not is_installed)

    def named_by(self, value: Any) -> list[Any]:
        if isinstance(value, Function):
            return [value.python_function]
        if isinstance(value, functools.partial):
            return [value.func, *value.args, *value.keywords.values()]
        if inspect.ismethod(value):
            return [value.__self__, value.__func__]
        if isinstance(value, TfMethodTarget):  # It stands for `self` in a tf.function's method.
            return [value.target]
        if not inspect.isfunction(value):
            return []
        named = [getattr(value, "__wrapped__", None)]
        if not self.is_users(value.__globals__):
            return named
        for each in _instructions(value.__code__):
            if each.opname == "LOAD_GLOBAL":
                named.append(value.__globals__.get(each.argval))
            elif each.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                self.attributes.add(each.argval)
        return [*named, *inspect.getclosurevars(value).nonlocals.values()]

    def attributes_of(self, owner: Any) -> list[Any]:
        if inspect.ismodule(owner) and not self.is_users(vars(owner)):
            return []
        return [inspect.getattr_static(owner, name, None) for name in sorted(self.attributes)]


def objects_used(function: Any) -> list[Any]:
    """What its code names, through the functions that it calls and the attributes that it reads."""
    reader = _Reader(function)
    found: dict[int, Any] = {}
    new = {id(function): function}
    while new:
        found.update(new)
        named = [each for value in new.values() for each in reader.named_by(value)]
        named += [each for owner in found.values() for each in reader.attributes_of(owner)]
        new = {id(each): each for each in named if id(each) not in found}
    return list(found.values())
