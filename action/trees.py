"""Copies files of the base commit and of the checkout into folders of their own.

graphplace runs beside those folders, and so sees no file that was not put there on purpose.
"""

import abc
import os
import posixpath
import shutil
import subprocess
from pathlib import Path
from typing import IO

from verdicts import Problem

LFS_POINTER = b"version https://git-lfs.github.com/spec/"
# As graphplace looks for them.
INSIDE_A_MODEL = ("saved_model.pb", "saved_model.pbtxt", "model.json")
LINK, SUBMODULE, FOLDER = "120000", "160000", "040000"
MOST_LINKS = 40


def git(
    *arguments: str,
    fix: str = "run actions/checkout first, without `path`",
    stdin: bytes = b"",
    stdout: int | IO[bytes] = subprocess.PIPE,
) -> str:
    command = ["git", "--literal-pathspecs", *arguments]
    done = subprocess.run(command, input=stdin, stdout=stdout, stderr=subprocess.PIPE)
    if done.returncode != 0:
        raise Problem(f"git {' '.join(arguments)}", done.stderr.decode(errors="replace"), fix)
    return os.fsdecode(done.stdout or b"")


def has_commit(commit: str) -> bool:
    return subprocess.run(["git", "cat-file", "-e", commit], capture_output=True).returncode == 0


def inside_repository(path: str) -> str:
    plain = posixpath.normpath(path)
    if plain.split("/")[0] in ("", "..", ".git") or "\0" in plain:
        raise Problem(path, "this is no file of the repository", "give a relative path inside it")
    return plain


class Tree(abc.ABC):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @abc.abstractmethod
    def find(self, path: str) -> str | None:
        """What `copy` takes, if the path leads to a file."""

    @abc.abstractmethod
    def copy(self, source: str, target: Path) -> None: ...

    def name(self, path: str) -> str:
        """As graphplace is told it."""
        return f"{self.folder.name}/{path}"

    def stage(self, path: str) -> Path | None:
        target = self.folder / inside_repository(path)
        if target.is_file():
            return target
        if (source := self.find(path)) is None:
            return None
        target.parent.mkdir(parents=True, exist_ok=True)
        self.copy(source, target)
        with target.open("rb") as file:
            start = file.read(1024)
        if start.startswith(LFS_POINTER):
            target.unlink()
            partial = self.folder.parent / "download"
            with partial.open("wb") as file:
                fix = "install Git LFS, and push the file's content"
                git("lfs", "smudge", "--", path, fix=fix, stdin=start, stdout=file)
            partial.rename(target)
        return target

    def find_graph(self, path: str) -> str | None:
        """The file that holds the graph. Weights are not needed."""
        candidates = [path, *(posixpath.normpath(f"{path}/{name}") for name in INSIDE_A_MODEL)]
        return next((each for each in candidates if self.find(each)), None)


class Commit(Tree):
    """Asks only git's objects, so no link or attribute in the checkout can change the answer."""

    def __init__(self, folder: Path, commit: str) -> None:
        super().__init__(folder)
        self.commit = commit

    def find(self, path: str) -> str | None:
        for _ in range(MOST_LINKS):
            parts = inside_repository(path).split("/")
            for depth in range(1, len(parts) + 1):
                start, rest = "/".join(parts[:depth]), parts[depth:]
                entry = git("ls-tree", "-z", "--full-tree", self.commit, "--", start)
                if not entry or start == ".":
                    return None
                mode, _, blob = entry.partition("\t")[0].split()
                if mode == SUBMODULE:
                    raise Problem(path, "this is in a submodule", "run the Action in that one")
                if mode == LINK:
                    link = git("cat-file", "blob", blob)
                    path = posixpath.join(posixpath.dirname(start), link, *rest)
                    break
                if mode != FOLDER:
                    return None if rest else blob
            else:
                return None
        raise Problem(path, "its links form a loop", "replace them by the file")

    def copy(self, source: str, target: Path) -> None:
        with target.open("wb") as file:
            git("cat-file", "blob", source, stdout=file)


class Checkout(Tree):
    def find(self, path: str) -> str | None:
        # Errors quote files, so a link must not bring the runner's own into a comment.
        real = os.path.relpath(os.path.realpath(inside_repository(path)))
        if real.split("/")[0] in ("..", ".git"):
            raise Problem(path, "this link leads out of the repository", "commit the file itself")
        return real if os.path.isfile(real) else None

    def copy(self, source: str, target: Path) -> None:
        shutil.copyfile(source, target)
