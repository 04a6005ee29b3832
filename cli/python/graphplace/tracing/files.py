"""Loads a .keras or .h5 file, with the user's custom objects and no other code."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import re
import sys
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any

import tensorflow as tf

from ..errors import Error
from . import safety
from .failures import explained, summary
from .gpu import pretended_gpu
from .isolation import variables_without_values
from .keras_objects import commonest_policy, global_policy, is_keras_3
from .precision import fresh_optimizer, policy_name


def _import(name: str) -> ModuleType:
    """The module's own folder is on the path only meanwhile, and last, so it hides nothing."""
    is_file = name.endswith(".py")
    folder = str(Path(name).resolve().parent if is_file else Path.cwd())
    sys.path.append(folder)
    try:
        if not is_file:
            return importlib.import_module(name)
        spec: Any = importlib.util.spec_from_file_location(Path(name).stem, name)
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(spec.name, module)
        spec.loader.exec_module(module)
        return module
    except (Exception, SystemExit) as failure:
        raise Error(
            f"--import {name} failed ({summary(failure)})",
            "name a module on Python's path or in this folder, or a .py file",
        ) from failure
    finally:
        sys.path.remove(folder)


def _custom_objects(modules: list[str]) -> dict[str, Any]:
    """Their classes and functions, so that these need not be registered with Keras."""
    return {
        name: value
        for module in map(_import, modules)
        for name, value in vars(module).items()
        if (inspect.isclass(value) or inspect.isfunction(value))
        and (hasattr(value, "get_config") or value.__module__ == module.__name__)
        and not value.__module__.startswith(("keras.", "tf_keras."))
    }


def _keras_for(config: dict[str, Any]) -> Any:
    """Keras 3 cannot load every file of Keras 2, which lives on as tf_keras."""
    inputs = [each for each in safety.objects_in(config) if each["class_name"] == "InputLayer"]
    is_old = any("batch_input_shape" in each["config"] for each in inputs)
    has_old = importlib.util.find_spec("tf_keras") is not None
    return importlib.import_module("tf_keras") if is_old and has_old else tf.keras


def _policy_in(config: dict[str, Any]) -> str:
    settings = [each.get("config") for each in safety.objects_in(config)]
    layers = [each for each in settings if isinstance(each, dict) and "trainable" in each]
    return commonest_policy(str(policy_name(each.get("dtype"))) for each in layers)


def _refusal(failure: Exception) -> Error:
    missing = re.search(
        r"(?:Unknown [\w ]+|Could not locate \w+|Could not interpret [\w ]+):? '?([\w>.]+)",
        str(failure),
    )
    if missing:
        return Error(
            f"it uses '{missing[1].rstrip('.')}', which this Keras does not have",
            "name the module or file that defines it with --import MODULE; for a file of Keras 2, "
            "pip install tf_keras",
        )
    return Error(
        f"Keras cannot load it ({summary(failure)})",
        "use the Keras that saved it; for a file of Keras 2, pip install tf_keras",
    )


def load(path: Path, config: dict[str, Any], modules: list[str], trains: bool) -> Any:
    keras = _keras_for(config)
    is_hdf5 = safety.is_hdf5(path)
    # Only now is a folder of the user's on the path, as TensorFlow tries many optional imports.
    own = _custom_objects(modules)
    safety.refuse_imports(config, {**own, **keras.utils.get_custom_objects()})
    # Inner layers that a custom layer makes take the global policy, whatever the file says.
    with (
        global_policy(keras, _policy_in(config)),
        pretended_gpu(),
        keras.utils.custom_object_scope(own),
        tempfile.TemporaryDirectory() as folder,
    ):
        # Keras goes by the name's ending, and takes some names for addresses.
        link = Path(folder, "model" if path.is_dir() else "model.h5" if is_hdf5 else "model.keras")
        link.symlink_to(path.absolute())
        # The optimizer's state is most of a file, and only its shapes matter.
        compiles_later = is_keras_3(keras) and not is_hdf5
        try:
            model = keras.models.load_model(
                str(link), compile=trains and not compiles_later, safe_mode=True
            )
        except Exception as failure:
            raise _refusal(failure) from failure
        if compiles_later and trains and config.get("compile_config"):
            with (
                variables_without_values(),
                explained("its optimizer or loss cannot be loaded", "pass --import MODULE"),
            ):
                model.compile_from_config(config["compile_config"])
        elif is_keras_3(keras) and getattr(model, "optimizer", None) is not None:
            # From an .h5 file, Keras 3 builds it for none of the variables.
            settings = {
                **model._compile_config.config,
                "optimizer": fresh_optimizer(model.optimizer),
            }
            model.compile(**settings)
    return model
