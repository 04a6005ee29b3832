"""Traces a Keras file for the program, which is this process's parent: see cli/keras.cc.

The arguments are the file, and a request in JSON. The answer is lines of JSON on standard output:
each stage as it starts, then an error, or else `{"graph": true}` and the GraphDef.
"""

from __future__ import annotations

import dataclasses
import gc
import importlib.util
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import Error
from . import Request, safety
from .failures import explained


def _trace(path: Path, order: dict[str, Any], report: Callable[[str], None]) -> bytes:
    config = safety.read_config(path)
    safety.refuse_code(config)

    report("starting TensorFlow")
    with explained("TensorFlow does not start", f"see what `{sys.executable} -m pip check` says"):
        from . import files, model_step
    report("loading the model")
    request = Request(**order["request"])
    model = files.load(path, config, order["modules"], request.train)

    report("tracing its step")
    # A loaded model has the setting that the file has, on any machine.
    saved = (config.get("compile_config") or {}).get("jit_compile")
    if request.xla is None and saved is not None:
        request = dataclasses.replace(request, xla=bool(saved), is_xla_saved=True)
    return model_step.trace_model(model, request)


def main() -> None:
    # What TensorFlow and the user's modules print must not mix with the answer.
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # The trace is the same without a GPU, and takes none from a job that is running.
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"

    # Nearly all that a trace makes stays alive, so collecting would only take time.
    gc.disable()

    def send(payload: bytes = b"", **fields: object) -> None:
        channel.write(json.dumps(fields).encode() + b"\n" + payload)
        channel.flush()

    try:
        if importlib.util.find_spec("tensorflow") is None:
            send(lacks_tensorflow=True)
        else:
            path, order = Path(sys.argv[1]), json.loads(sys.argv[2])
            send(_trace(path, order, lambda stage: send(stage=stage)), graph=True)
    except Error as error:
        send(error=error.message, fix=error.fix)
    # TensorFlow takes a second to shut down.
    os._exit(0)
