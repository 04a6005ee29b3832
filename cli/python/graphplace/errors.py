"""The package's exception."""

from __future__ import annotations


class Error(Exception):
    """The job could not be done: the program's exit status 2. A finding is a value instead."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message, fix)
        self.message = message
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.message}\n  fix: {self.fix}"
