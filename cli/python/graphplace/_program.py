"""Finds the program, turns keywords into its flags, and runs it."""

from __future__ import annotations

import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .errors import Error

# These take a list with commas. Other flags are repeated.
COMMA_LISTS = ("gpu", "tags", "fail_on")


def _candidates() -> Iterator[Path]:
    for distribution in importlib.metadata.distributions(name="graphplace"):
        for file in distribution.files or ():
            if file.parts[-2:] == ("bin", "graphplace"):
                yield Path(str(file.locate()))
    # Where `pip install --target` puts it.
    yield Path(__file__).parents[1] / "bin/graphplace"


def find() -> str:
    """The one that GRAPHPLACE names, or that came with this package, or that is on the path."""
    installed = (str(path) for path in _candidates() if path.is_file())
    program = os.environ.get("GRAPHPLACE") or next(installed, None) or shutil.which("graphplace")
    if program is None:
        raise Error("the program is missing", "install graphplace's wheel, or set GRAPHPLACE")
    return program


def shape_text(shape: object) -> str:
    if isinstance(shape, str) or not isinstance(shape, Iterable):
        return str(shape)
    return "x".join("B" if size is None else str(size) for size in shape)


def _values(keyword: str, value: object) -> list[str]:
    if isinstance(value, bool):
        return [str(value).lower()]
    if isinstance(value, Mapping) and keyword.endswith("cluster"):
        return [json.dumps(value)]
    if isinstance(value, Mapping):
        return [f"{name}={shape_text(each)}" for name, each in value.items()]
    items = value if isinstance(value, (list, tuple, set)) else [value]
    texts = [os.fspath(each) if isinstance(each, os.PathLike) else str(each) for each in items]
    return [",".join(texts)] if keyword in COMMA_LISTS else texts


def flags_of(keywords: Mapping[str, object]) -> list[str]:
    return [
        f"--{keyword.rstrip('_').replace('_', '-')}={text}"
        for keyword, value in keywords.items()
        if value is not None
        for text in _values(keyword, value)
    ]


def run(command: str, arguments: list[str], flags: list[str], hidden: str = "") -> tuple[str, bool]:
    """Returns its output without the `hidden` text, and whether it has nothing to report."""
    # A Keras file is then traced with this environment's TensorFlow.
    environment = {"GRAPHPLACE_PYTHON": sys.executable, **os.environ}
    line = [find(), command, *flags, *(["--", *arguments] if arguments else [])]
    options: dict[str, Any] = {"encoding": "utf-8", "errors": "replace", "env": environment}
    try:
        done = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, **options)
    except OSError as cause:
        raise Error(f"{line[0]} cannot be run ({cause.strerror})", "install it again") from None
    if done.returncode in (0, 1):
        return done.stdout.replace(hidden, ""), done.returncode == 0
    if found := re.search(r"^error: (.*)\n  fix: (.*)", done.stderr, re.MULTILINE):
        raise Error(found[1].replace(hidden, ""), found[2].replace(hidden, ""))
    raise Error(
        f"{line[0]} ended with status {done.returncode}: {done.stderr.strip()}",
        "if it ran out of memory, free some; otherwise report it with the input",
    )
