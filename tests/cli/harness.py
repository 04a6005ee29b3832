"""Runs the program that GRAPHPLACE names, in a temporary folder."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("GRAPHPLACE", ROOT / "build" / "graphplace")).resolve()
TESTDATA = ROOT / "testdata"
MODELS = TESTDATA / "models"
# Other people's graphs. A few tests also run over these, if the folder exists.
SHARED = ROOT.parent / "shared"
TOWERS = TESTDATA / "towers.meta.gz"
TOWER_STEPS = ["train", "tower_1/loss_summary", "tower_0/loss_summary", "init", "save", "restore"]
ON_TWO_BY_TWO = [
    *("--plan", TESTDATA / "towers.plan.json"),
    *("--cluster", TESTDATA / "two_by_two.cluster.json"),
]


def published_graphs():
    """The paths by name, and none without SHARED."""
    if not SHARED.is_dir():
        return {}
    lines = (SHARED / "public" / "manifest.tsv").read_text().splitlines()[1:]
    rows = (line.split("\t") for line in lines)
    return {name: SHARED / "public" / file for name, file, kind, *_ in rows if kind != "onnx"}


def own_graphs():
    """Whole models as TensorFlow wrote them, by name."""
    paths = [*MODELS.iterdir(), *TESTDATA.glob("*.meta.gz")]
    paths += [TESTDATA / "linear", TESTDATA / "control_flow"]
    return {path.name.partition(".")[0]: path for path in sorted(paths)}


class CommandTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, content):
        data = json.dumps(content) if isinstance(content, dict) else content
        (self.folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return name

    def files(self):
        return sorted(str(path.relative_to(self.folder)) for path in self.folder.rglob("*"))

    def run_program(self, *arguments, status=0, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        command = [PROGRAM, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, text=True, timeout=120, **options)
        self.assertEqual(done.returncode, status, f"{done.stderr}{done.stdout}"[:3000])
        return done

    def report(self, *arguments, status=0):
        report = json.loads(self.run_program(*arguments, "--format", "json", status=status).stdout)
        self.assertEqual(report["version"], 1)
        return report

    def assert_refused(self, *arguments, saying):
        """Exit status 2, one message with its fix, and nothing else printed or written."""
        before = self.files()
        done = self.run_program(*arguments, status=2)
        self.assertRegex(done.stderr, r"\Aerror: .+\n  fix: .+\n\Z")
        self.assertIn(saying, done.stderr)
        self.assertEqual(done.stdout, "")
        self.assertEqual(self.files(), before)
