"""The wheel, and pip's own build from a repository. They need PyPI, so ctest skips them."""

import os
import shutil
import sys
import unittest
from pathlib import Path

from installed import PACKAGES, ROOT, TOWERS, InstalledTest, run, setting


@unittest.skipUnless(PACKAGES, "needs ./run package")
class PipTest(InstalledTest):
    def install(self, *arguments, **environment):
        self.prefix = self.folder / "venv"
        run(sys.executable, "-m", "venv", self.prefix)
        run(self.prefix / "bin/pip", "install", *arguments, env={**os.environ, **environment})

    def assert_has_the_package(self):
        """It finds its own program, though the environment is not activated."""
        code = f"import graphplace; print(graphplace.memory('{TOWERS}', batch=8, soft=True).ok)"
        done = run(self.prefix / "bin/python", "-I", "-B", "-c", code, env={})
        self.assertEqual(done.stdout, "True\n")
        self.assertEqual(len(list(self.prefix.rglob("graphplace/py.typed"))), 1)

    def test_the_wheel_carries_its_libraries_and_uninstalls_whole(self):
        (wheel,) = Path(PACKAGES).glob("*.whl")
        self.assertIn(f"-{setting('CMAKE_PROJECT_VERSION')}-py3-none-manylinux_", wheel.name)
        self.install("--no-index", wheel)
        self.assert_carries_its_libraries(self.prefix)
        self.assert_is_documented(self.prefix)
        self.assert_has_the_package()
        run(self.prefix / "bin/pip", "uninstall", "--yes", "graphplace")
        self.assertEqual(list(self.prefix.rglob("*graphplace*")), [])

    def test_pip_builds_it_from_a_repository(self):
        # Of the files as they are now, committed or not.
        repository = self.folder / "repository"
        repository.mkdir()
        git = ["git", "-C", ROOT, f"--git-dir={repository}/.git", f"--work-tree={ROOT}"]
        run("git", "init", repository)
        run(*git, "add", "--all")
        run(*git, "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "All")
        scratch = self.folder / "scratch"
        scratch.mkdir()
        self.install(f"git+file://{repository}", TMPDIR=str(scratch), CCACHE_BASEDIR=str(scratch))
        shutil.rmtree(scratch)
        shutil.rmtree(repository)
        self.assert_carries_its_libraries(self.prefix)
        self.assert_has_the_package()
