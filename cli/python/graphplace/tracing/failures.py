"""Turns what Keras or the user's code raises into an Error, and hides their warnings."""

from __future__ import annotations

import contextlib
import logging
import re
import textwrap
import warnings
from collections.abc import Iterator

from ..errors import Error


def summary(failure: BaseException) -> str:
    """On one line. Keras adds colours, a traceback and whole configurations to its messages."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(failure))
    text = re.split(r"Full object config|(?i:arguments) received by|\n\s*Example:", text)[0]
    # The innermost cause comes last.
    text = re.split(r"Exception encountered: |\n +\w+Error: ", text)[-1].removesuffix("Call ")
    return f"{type(failure).__name__}: {textwrap.shorten(text, 500, placeholder=' ...')}"


@contextlib.contextmanager
def explained(what: str, fix: str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except Exception as failure:
        raise Error(f"{what} ({summary(failure)})", fix) from failure


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """They would speak of models and traces that the user has not made."""
    logger = logging.getLogger("tensorflow")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logger.setLevel(level)
