"""Remembers the `jit_compile` that each Keras 3 model was compiled with.

Without a GPU, `compile` turns its default, "auto", into False and keeps no trace of which it was
given. On a GPU the two run different steps.
"""

from __future__ import annotations

import functools
import importlib.util
import inspect
import sys
import weakref
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

TRAINER = "keras.src.trainers.trainer"

# By the model's compile configuration, which each call of `compile` makes anew.
_given: weakref.WeakKeyDictionary[Any, bool | str] = weakref.WeakKeyDictionary()


def given_jit_compile(model: Any) -> bool | str | None:
    """True, False or "auto"; None if the model was compiled before this package was imported."""
    return _given.get(model._compile_config)


def _watch(module: ModuleType) -> None:
    trainer: Any = getattr(module, "BaseTrainer", None) or module.Trainer
    original = trainer.compile
    signature = inspect.signature(original)

    @functools.wraps(original)
    def compile(model: Any, *args: Any, **kwargs: Any) -> None:
        original(model, *args, **kwargs)
        arguments = signature.bind(model, *args, **kwargs).arguments
        _given[model._compile_config] = arguments.get("jit_compile", "auto")

    trainer.compile = compile


class _OnImport:
    """Waits for Keras, which takes too long to import for those who do not use it."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != TRAINER:
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_watch(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == TRAINER:
                _watch(module)

        spec.loader.exec_module = execute_and_watch
        return spec


def start() -> None:
    if TRAINER in sys.modules:
        _watch(sys.modules[TRAINER])
    else:
        sys.meta_path.insert(0, _OnImport())
