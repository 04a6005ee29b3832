"""Reads a Keras file's configuration, and refuses one that would run code as it loads.

Keras's safe mode stays on too, but some releases apply it to no .h5 file, or import any module.
"""

from __future__ import annotations

import builtins
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import Error

HDF5_MAGIC = b"\x89HDF\r\n"
SAVE_AGAIN = "save it again with model.save('model.keras')"
# Each unpickles, or loads another file that may hold anything.
LOADERS = ("TorchModuleWrapper", "TFSMLayer", "JaxLayer", "FlaxLayer", "KerasLayer")
KERAS_FUNCTIONS = re.compile(
    r"(tf_)?keras(\.src)?\.(activations|constraints|initializers|losses|metrics|ops|regularizers)\b"
)
# Keras 2 saves a bare TensorFlow op by its name, and calls whatever has that name.
TENSORFLOW_OPS = re.compile(
    r"(compat\.v1\.)?((__operators__|math|linalg|nn|image|signal|strings|random|sparse)\.)?"
    r"(?!.*(load|py_func|numpy_function|_file|print))\w+"
)


def is_hdf5(path: Path) -> bool:
    if path.is_dir():
        return False
    with path.open("rb") as file:
        return file.read(len(HDF5_MAGIC)) == HDF5_MAGIC


def _from_hdf5(path: Path) -> dict[str, Any]:
    import h5py

    with h5py.File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise Error("this HDF5 file holds weights, and no Keras model", SAVE_AGAIN)
        config = json.loads(file.attrs["model_config"])
        return {**config, "training_config": json.loads(file.attrs.get("training_config", "null"))}


def read_config(path: Path) -> dict[str, Any]:
    try:
        if is_hdf5(path):
            return _from_hdf5(path)
        folder: Any = path if path.is_dir() else zipfile.Path(path)
        if (folder / "model.weights.npz").exists():
            raise Error("its weights are in NumPy's format, which can hold code", SAVE_AGAIN)
        return dict(json.loads((folder / "config.json").read_text(encoding="utf-8")))
    except (OSError, KeyError, TypeError, ValueError, RecursionError, zipfile.BadZipFile) as cause:
        raise Error(
            f"this Keras file is damaged ({cause})", f"copy it again, or {SAVE_AGAIN}"
        ) from None


def objects_in(config: Any) -> Iterator[dict[str, Any]]:
    """Every serialized object: a layer, a function, an initializer and so on."""
    pending = [config]
    while pending:
        value = pending.pop()
        if isinstance(value, dict) and "class_name" in value:
            yield value
        if isinstance(value, (dict, list)):
            pending += reversed(list(value.values() if isinstance(value, dict) else value))


def _code_in(entry: dict[str, Any]) -> str | None:
    kind, module = str(entry["class_name"]), str(entry.get("module"))
    config = entry.get("config")
    settings = config if isinstance(config, dict) else {}
    layer = f"the {kind} layer '{settings.get('name')}'"
    function = settings.get("function")
    if kind == "__lambda__":
        return "a Python lambda"
    if kind == "Lambda":
        # Only a function that is saved by its name is no code, and it is checked in its turn.
        is_named = isinstance(function, dict) and function.get("class_name") == "function"
        is_legacy = any(settings.get(f"{key}_type") == "lambda" for key in ("output_shape", "mask"))
        return None if is_named and not is_legacy else layer
    if kind in LOADERS or (
        kind.endswith("OpLambda") and not TENSORFLOW_OPS.fullmatch(str(function))
    ):
        return layer
    if kind == "function" and "keras" in module and not KERAS_FUNCTIONS.match(module):
        return f"a call of {module}.{config}"
    return None


def refuse_code(config: dict[str, Any]) -> None:
    for entry in objects_in(config):
        if code := _code_in(entry):
            raise Error(
                f"it holds code, which graphplace never runs: {code}",
                "if you trust the file, load it in Python and call graphplace.export(model, "
                "'train.pb'); or make that code a layer of your own, and pass --import MODULE",
            )


def refuse_imports(config: dict[str, Any], known: dict[str, Any]) -> None:
    """All that is not Keras's own must be among the `known` objects."""
    for entry in objects_in(config):
        module, kind = str(entry.get("module") or "keras"), entry["class_name"]
        name = entry.get("config") if kind == "function" else entry.get("registered_name") or kind
        is_keras = module.partition(".")[0] in ("keras", "tf_keras", "keras_hub")
        # Keras looks these up among its own, and takes a TypeSpec from TensorFlow.
        is_builtin = module == "builtins" and kind == "function" and str(name) not in vars(builtins)
        is_spec = kind == "__typespec__" and module.startswith("tensorflow.python.")
        if not (is_keras or is_builtin or is_spec or str(name) in known):
            hint = "MODULE" if module in ("__main__", "builtins") else module
            raise Error(
                f"it uses '{name}', which is not part of Keras",
                f"name the module or file that defines it: --import {hint}",
            )
