"""Where a model's ops run, and whether it fits in memory.

    result = graphplace.memory(model, batch=64, gpu="t4", train=True)
    result.verdict, result.devices[0].peak_bytes

Each command of the program is a function. Its flags are keywords, and its JSON keys are attributes.
"""

from . import _compile_watch
from .commands import (
    audit,
    calibrate,
    check,
    convert,
    diff,
    explain,
    export,
    inspect,
    memory,
    optimize,
    place,
    replay,
    shapes,
    simulate,
    variables,
)
from .errors import Error
from .results import Record, Result

__all__ = [
    "Error",
    "Record",
    "Result",
    "audit",
    "calibrate",
    "check",
    "convert",
    "diff",
    "explain",
    "export",
    "inspect",
    "memory",
    "optimize",
    "place",
    "replay",
    "shapes",
    "simulate",
    "variables",
]

_compile_watch.start()
