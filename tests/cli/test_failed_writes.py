"""A full disk, an unwritable folder or an interrupt leaves earlier outputs, and nothing else."""

import os
import resource
import shutil
import signal
import subprocess
import time

from harness import PROGRAM, TESTDATA, TOWERS, CommandTest
from test_large_files import MIB, constant

STEP = ["g", "--gpus", 2, "--soft", "--batch", 8]
# What each writes, in the folder "out".
WRITERS = [
    ["place", "g", "--soft", "-o", "out/old"],
    ["place", "g", "--soft", "-o", "out/old.json.gz"],
    ["place", "model", "--soft", "-o", "out"],
    ["place", "model", "--soft", "-o", "out/new/model"],
    ["convert", "g", "out/old"],
    ["audit", *STEP, "--no-replay", "-o", "out"],
    ["audit", *STEP, "--no-replay", "-o", "out/new/audit"],
    ["diff", *STEP, "--new-gpus", 1, "-o", "out"],
    ["check", *STEP, "--write-baseline", "out/old"],
    ["simulate", *STEP, "--trace", "out/old"],
    ["optimize", *STEP, "--method", "one-device", "-o", "out/old"],
]
NOBODY = 65534


class FailedWrites(CommandTest):
    def setUp(self):
        super().setUp()
        shutil.copy(TOWERS, self.folder / "g")
        shutil.copytree(TESTDATA / "linear", self.folder / "model")
        (self.folder / "out" / "variables").mkdir(parents=True)
        for name in "old old.json.gz report.json saved_model.pb variables/variables.index".split():
            self.write(f"out/{name}", "old")
        self.before = self.outputs()

    def outputs(self):
        paths = (self.folder / "out").rglob("*")
        return {path: path.is_file() and path.read_bytes() for path in paths}

    def start(self, *arguments, **options):
        command = [PROGRAM, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, **options)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def stop_while_writing(self, process):
        while not any((self.folder / "out").rglob("*.partial")):
            self.assertIsNone(process.poll())
            time.sleep(0.001)
        process.send_signal(signal.SIGSTOP)

    def slow_graph(self):
        """Compressing it takes many seconds."""
        head = constant(1000 * MIB)
        os.truncate(self.folder / self.write("slow", head), len(head) + 1000 * MIB)
        return "slow"

    def test_a_full_disk(self):
        def fill_disk():
            resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

        for arguments in WRITERS:
            with self.subTest(arguments=arguments):
                done = self.run_program(*arguments, status=2, preexec_fn=fill_disk)
                self.assertRegex(done.stderr, r"error: out/.*: cannot be written \(File too large")
                self.assertEqual(self.outputs(), self.before)

    def test_an_unwritable_folder(self):
        program = shutil.copy(PROGRAM, self.folder)
        self.folder.chmod(0o755)
        for folder in (self.folder / "out", self.folder / "out" / "variables"):
            folder.chmod(0o555)
            self.addCleanup(folder.chmod, 0o755)
        user = NOBODY if os.getuid() == 0 else None
        for arguments in [*WRITERS, ["calibrate", "-o", "out/old"]]:
            with self.subTest(arguments=arguments):
                done = self.run_program(*arguments, status=2, executable=program, user=user)
                self.assertRegex(done.stderr, r"error: out.*: cannot be written \(Permission")
                self.assertEqual(self.outputs(), self.before)

    def test_an_interrupt(self):
        saved_model = self.folder / "model" / "variables" / "variables.data-00000-of-00001"
        os.truncate(saved_model, 4000 * MIB)
        search = ["optimize", *STEP, "--effort", 100_000]
        for number, arguments in [
            (
                signal.SIGINT,
                ["convert", self.slow_graph(), "out/old.json.gz", "--encoding", "binary"],
            ),
            (signal.SIGTERM, ["place", "model", "--soft", "-o", "out"]),
            (signal.SIGHUP, ["place", "model", "--soft", "-o", "out/new/model"]),
            (
                signal.SIGINT,
                ["audit", "model", "--soft", "--no-replay", "--with-weights", "-o", "out"],
            ),
            (signal.SIGTERM, [*search, "-o", "out/old"]),
            (signal.SIGHUP, ["calibrate", "-o", "out/old"]),
        ]:
            with self.subTest(arguments=arguments):
                # Whoever runs the tests may ignore the signal.
                heed = lambda number=number: signal.signal(number, signal.SIG_DFL)  # noqa: E731
                process = self.start(*arguments, preexec_fn=heed)
                self.stop_while_writing(process)
                process.send_signal(number)
                process.send_signal(signal.SIGCONT)
                self.assertEqual(process.wait(60), -number)
                self.assertEqual(self.outputs(), self.before)

    def test_an_input_that_is_cut_short_while_it_is_read(self):
        process = self.start("convert", self.slow_graph(), "out/new.gz")
        self.stop_while_writing(process)
        os.truncate(self.folder / "slow", 0)
        process.send_signal(signal.SIGCONT)
        self.assertEqual(process.wait(60), 2)
        self.assertIn(b"error: slow: the file was cut short", process.stderr.read())
        self.assertEqual(self.outputs(), self.before)

    def test_standard_output_that_is_full_closed_or_no_longer_read(self):
        for arguments in (
            ["place", "g", "--soft", "--format", "json"],
            ["convert", "g", "-"],
            ["audit", "--help"],
            ["--help"],
            ["--version"],
        ):
            with self.subTest(arguments=arguments), open("/dev/full", "w") as full:
                done = self.run_program(*arguments, status=2, stdout=full)
                self.assertIn("standard output: cannot be written (No space", done.stderr)
                done = self.run_program(*arguments, status=2, preexec_fn=lambda: os.close(1))
                self.assertIn("standard output: cannot be written (it is closed)", done.stderr)
                reader, writer = os.pipe()
                os.close(reader)
                done = self.run_program(*arguments, stdout=writer)
                os.close(writer)
                self.assertNotIn("error", done.stderr)
