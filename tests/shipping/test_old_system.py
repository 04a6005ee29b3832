"""The wheel and the tarball on the oldest system that manylinux_2_28 allows."""

import json
import os
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from installed import (
    HAS_CUDA,
    PACKAGES,
    PROGRAM,
    ROOT,
    InstalledTest,
    is_binary,
    run,
    temporary_folder,
)

# A conda environment with glibc 2.28 and the libraries of its time, if `./run package` made one.
OLD_SYSTEM = Path(os.environ.get("GRAPHPLACE_OLD_SYSTEM", ""))
SYSROOT = OLD_SYSTEM / "x86_64-conda-linux-gnu/sysroot"
LIMITS = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}
STEP = "--gpus 2 --soft --batch 8 --format json".split()
needs_old_system = unittest.skipUnless(OLD_SYSTEM.name, "needs ./run package, with micromamba")


def newest_needed(folder, family):
    """Of the symbol versions that the binaries in a folder ask for."""
    binaries = [path for path in folder.rglob("*") if is_binary(path)]
    listed = run("objdump", "--private-headers", *binaries).stdout
    versions = re.findall(rf"^ +0x\w+ 0x\w+ \d+ {family}_([\d.]+)$", listed, re.M)
    return max(tuple(map(int, version.split("."))) for version in versions)


@unittest.skipUnless(PACKAGES, "needs ./run package")
class PackageTagTest(InstalledTest):
    def test_the_wheel_needs_no_newer_glibc_than_its_tag_says(self):
        (wheel,) = Path(PACKAGES).glob("*.whl")
        shutil.unpack_archive(wheel, self.folder, "zip")
        tag = tuple(map(int, re.search(r"-manylinux_(\d+)_(\d+)_", wheel.name).groups()))
        self.assertLessEqual(newest_needed(self.folder, "GLIBC")[:2], tag)
        if OLD_SYSTEM.name:
            self.assertLessEqual(tag, LIMITS["GLIBC"])


class OldSystemCases:
    """`install` puts a package in /opt of a root that holds nothing of this machine."""

    @classmethod
    def setUpClass(cls):
        cls.root = temporary_folder(cls.addClassCleanup)
        cls.prefix = cls.root / "opt"
        cls.install(cls.prefix)
        shutil.copytree(SYSROOT / "lib64", cls.root / "lib64", ignore=shutil.ignore_patterns("*.a"))
        shutil.copytree(SYSROOT / "usr/lib64/gconv", cls.root / "usr/lib64/gconv")
        for name in ("libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"):
            shutil.copy(OLD_SYSTEM / "lib" / name, cls.root / "lib64")
        shutil.copytree(ROOT / "testdata", cls.root / "testdata")

    def run_inside(self, *arguments, program="/opt/bin/graphplace"):
        # Without /proc, the loader has to be told where the program lies.
        environment = {**os.environ, "LD_ORIGIN_PATH": "/opt/bin", "LD_BIND_NOW": "1"}
        command = [*self.chroot_command(), self.root, program, *arguments]
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    def assert_answers_as_the_build_does(self, status, *arguments):
        old = self.run_inside(*arguments)
        new = subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, cwd=self.root)
        self.assertEqual(old.returncode, status, old.stderr)
        self.assertEqual((old.stdout, old.stderr), (new.stdout, new.stderr))

    def test_no_library_asks_for_a_symbol_that_is_too_new(self):
        for family, limit in LIMITS.items():
            self.assertLessEqual(newest_needed(self.prefix / "lib/graphplace", family), limit)

    def test_the_root_is_too_old_for_the_ordinary_build(self):
        # With its {fmt}, or the loader would stop before it looks at versions.
        folder = self.root / "ordinary"
        folder.mkdir()
        shutil.copy(PROGRAM, folder)
        shutil.copy(re.search(r"=> (\S+libfmt\S+)", run("ldd", PROGRAM).stdout)[1], folder)
        arguments = ["--library-path", "/ordinary", "/ordinary/graphplace"]
        done = self.run_inside(*arguments, program="/lib64/ld-linux-x86-64.so.2")
        self.assertRegex(done.stderr, r"GLIBC_2\.\d+' not found")

    def test_it_places_and_counts_memory(self):
        for command in ("place", "memory"):
            for graph in ("towers.meta.gz", "models/transformer.meta.gz"):
                self.assert_answers_as_the_build_does(0, command, f"testdata/{graph}", *STEP)

    def test_it_reads_utf_16(self):
        text = (ROOT / "testdata/ten_nodes.json").read_text()
        (self.root / "wide.json").write_text(text, encoding="utf-16")
        self.assert_answers_as_the_build_does(0, "place", "wide.json", *STEP)

    def test_an_exception_becomes_a_message(self):
        (self.root / "cut.json").write_text('{"node": [')
        self.assert_answers_as_the_build_does(2, "place", "cut.json")

    def test_it_replays_on_the_cpu(self):
        graph = "testdata/models/convnet.meta.gz"
        done = self.run_inside("replay", graph, *STEP, "--backend", "cpu", "--threads", "2")
        self.assertEqual(done.returncode, 0, done.stderr)
        kernels = json.loads(done.stdout)["kernels"]
        self.assertEqual([kernel["verified"] for kernel in kernels], [True] * 10)

    def test_the_modules_keep_their_cpp_library_to_themselves(self):
        modules = list(self.prefix.glob("lib/graphplace/graphplace-*.so"))
        self.assertEqual(len(modules), 1 + HAS_CUDA)
        for module in modules:
            exported = run("nm", "--dynamic", "--defined-only", "--just-symbols", module).stdout
            self.assertEqual(exported.split(), ["graphplace_replay_module"])

    @unittest.skipUnless(HAS_CUDA, "no CUDA back end")
    def test_the_cuda_module_loads(self):
        # Outside the root, where NVIDIA's libraries are. The loader only warns of a failed preload.
        module = self.prefix / "lib/graphplace/graphplace-cuda.so"
        libraries = self.root / "lib64"
        loader = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries]
        environment = {"LD_PRELOAD": str(module), "LD_BIND_NOW": "1", "LD_DEBUG": "libs"}
        log = run(*loader, self.prefix / "bin/graphplace", "--version", env=environment).stderr
        for library in (module, libraries / "libc.so.6"):
            self.assertIn(f"calling init: {library}\n", log)


@needs_old_system
class WheelPackageTest(OldSystemCases, InstalledTest):
    @staticmethod
    def install(prefix):
        (wheel,) = Path(PACKAGES).glob("*.whl")
        run(sys.executable, "-m", "venv", prefix)
        run(prefix / "bin/pip", "install", "--no-index", wheel)


@needs_old_system
class TarballPackageTest(OldSystemCases, InstalledTest):
    @staticmethod
    def install(prefix):
        (tarball,) = Path(PACKAGES).glob("*.tar.gz")
        prefix.mkdir()
        run("tar", "-xzf", tarball, "-C", prefix, "--strip-components=1")
