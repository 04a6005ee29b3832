"""The manual page in man, and the completions in bash and zsh, held against --help."""

import os
import pty
import re
import select
import subprocess
import unittest

from installed import PROGRAM, run, temporary_folder

COMMANDS = re.findall(r"^  ([a-z]+)  ", run(PROGRAM, "--help").stdout, re.M)


def flags_of(command):
    lines = re.findall(r"^  (-[-,a-z]+)", run(PROGRAM, command, "--help").stdout, re.M)
    return {flag for line in lines for flag in line.split(",")} - {"-h"}


class ManualTest(unittest.TestCase):
    def test_it_renders_without_warnings_and_has_every_flag_of_every_command(self):
        source = run(PROGRAM, "--manual").stdout
        environment = {**os.environ, "MANWIDTH": "80", "LC_ALL": "C.UTF-8"}
        done = run("man", "--warnings", "-l", "-", input=source, env=environment)
        self.assertEqual(done.stderr, "")
        head, *sections = re.split(r"\n   graphplace (?=\w+ )", done.stdout)
        self.assertEqual([section.split()[0] for section in sections], COMMANDS)
        self.assertIn("audit", COMMANDS)
        for command, section in zip(COMMANDS, sections, strict=True):
            for flag in flags_of(command):
                self.assertRegex(head + section, rf"\n {{7}}(-\w, )?{flag}[,\s]", command)

    def test_an_unknown_shell_is_refused(self):
        done = subprocess.run([PROGRAM, "--completion", "fish"], capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertRegex(done.stderr, "'fish' is not a choice\n  fix: .*bash")


class ShellCases:
    """Types a line and a Tab into a shell, and sees what the program would be given."""

    def setUp(self):
        self.folder = temporary_folder(self.addCleanup)
        (self.folder / "my model.meta").touch()
        (self.folder / "plan.json").touch()
        (self.folder / "outline.txt").touch()
        (self.folder / "outputs").mkdir()
        (self.folder / "_graphplace").write_text(run(PROGRAM, "--completion", self.shell[0]).stdout)
        self.screen, terminal = pty.openpty()
        self.addCleanup(os.close, self.screen)
        shell = subprocess.Popen(
            ["setsid", "--ctty", *self.shell],
            **dict.fromkeys(["stdin", "stdout", "stderr"], terminal),
            cwd=self.folder,
            env={"PATH": "/usr/bin:/bin", "TERM": "dumb", "HOME": str(self.folder)},
        )
        self.addCleanup(shell.wait)
        self.addCleanup(shell.kill)
        os.close(terminal)
        self.type(f"{self.set_up}; graphplace() {{ local IFS=,; echo \"<$*\"'>>'; }}; graphplace")

    def type(self, keys):
        os.write(self.screen, f"{keys}\n".encode())
        shown = b""
        while not (found := re.search(rb"<([^<\n]*)>>\r\n", shown)):
            self.assertTrue(select.select([self.screen], [], [], 60)[0], shown)
            shown += os.read(self.screen, 4096)
        return found[1].decode()

    def completed(self, line):
        return self.type(f"graphplace {line}\t").rstrip("/").split(",")

    def test_commands_and_flags(self):
        self.assertEqual(self.completed("pla"), ["place"])
        self.assertEqual(self.completed("--vers"), ["--version"])
        for command in COMMANDS:
            self.assertEqual(self.completed(command[:-1]), [command])
            flags = flags_of(command)
            for flag in flags:
                start = flag[:-1]
                if sum(other.startswith(start) for other in flags) == 1:
                    self.assertEqual(self.completed(f"{command} {start}")[1].rstrip("="), flag)

    def test_a_flag_of_another_command_is_not_offered(self):
        self.assertEqual(self.completed("place --max-b"), ["place", "--max-b"])

    def test_values(self):
        for line, word in {
            "check x --format sa": "sarif",
            "check x --format=sa": "--format=sarif",
            "replay x --backend cu": "cuda",
            "place x --tensorflow 2.1": "2.14",
            "--completion z": "zsh",
            "place my": "my model.meta",
            "place --soft my": "my model.meta",
            "diff x my": "my model.meta",
            "place x --plan pl": "plan.json",
            "place x --plan=pl": "--plan=plan.json",
            "audit x -o ou": "outputs",
            "place x --gpus pl": "pl",
        }.items():
            self.assertEqual(self.completed(line)[-1], word, line)


class BashTest(ShellCases, unittest.TestCase):
    shell = ["bash", "--norc", "--noprofile", "-i"]
    set_up = "source ./_graphplace"


class ZshTest(ShellCases, unittest.TestCase):
    shell = ["zsh", "-f", "-i"]
    set_up = "fpath=($PWD $fpath); autoload compinit; compinit -u -D"


class SourcedZshTest(ZshTest):
    set_up = "autoload compinit; compinit -u -D; source ./_graphplace"
