"""action.yml: its steps run as a runner would run them, and actionlint."""

import re
import shutil
import subprocess
import unittest
import zipfile

import yaml
from forge import ForgeTest
from harness import PROGRAM, ROOT, CommandTest
from nodes import graph, layers

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]
PAGE = (ROOT / "docs/guides/diffs-and-ci.md").read_text()
WORKFLOW = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[0]
WHEEL = "graphplace-0-py3-none-any.whl"
# In place of ./run, which would compile.
BUILDER = f"""#!/bin/sh -e
echo "$* $CMAKE_ARGS" >>../builds
mkdir -p build/packages
cp ../{WHEEL} build/packages
"""


def copy_action(folder):
    shutil.copytree(ROOT / "action", folder / "action")
    shutil.copy(ROOT / "action.yml", folder)


class Steps(ForgeTest):
    def setUp(self):
        super().setUp()
        with zipfile.ZipFile(self.folder / WHEEL, "w") as wheel:
            script = zipfile.ZipInfo("graphplace-0.data/scripts/graphplace")
            script.external_attr = 0o100755 << 16
            wheel.writestr(script, f'#!/bin/sh\nexec "{PROGRAM}" "$@"\n')
            for name, text in {
                "METADATA": "Metadata-Version: 2.1\nName: graphplace\nVersion: 0\n",
                "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                "RECORD": "",
            }.items():
                wheel.writestr(f"graphplace-0.dist-info/{name}", text)
        copy_action(self.folder / "sources")
        (self.folder / self.write("sources/run", BUILDER)).chmod(0o755)
        self.commit({"g.json": graph(layers("a"))})
        self.propose({"g.json": graph(layers("a", devices=["/cpu:0"]))})

    def run_job(self, steps=STEPS):
        """On a fresh runner. Gives each script's exit status, and the values of expressions."""
        temporary, statuses = self.folder / "runner temp", []
        shutil.rmtree(temporary, ignore_errors=True)
        temporary.mkdir()
        values = {f"inputs.{name}": each.get("default") for name, each in ACTION["inputs"].items()}
        values |= {"inputs.graph": "g.json", "github.token": "test-token"}

        def filled(mapping):
            pattern = re.compile(r"\$\{\{ (\S+) \}\}")
            return {key: pattern.sub(lambda m: values[m[1]], text) for key, text in mapping.items()}

        for step in steps:
            if "uses" in step:
                cache = filled(step["with"])
                kept = self.folder / "cache" / cache["key"]
                if "restore" in step["uses"] and kept.exists():
                    shutil.copytree(kept, cache["path"])
                elif "save" in step["uses"] and not kept.exists():
                    shutil.copytree(cache["path"], kept)
                continue
            output = self.folder / self.write("output", "")
            environment = self.environment | filled(step.get("env", {}))
            environment |= {"GITHUB_ACTION_PATH": self.folder / "sources", "GITHUB_OUTPUT": output}
            environment |= {"RUNNER_TEMP": temporary, "RUNNER_OS": "Linux", "RUNNER_ARCH": "X64"}
            command = ["bash", "-eo", "pipefail", "-c", step["run"]]
            options = {"cwd": self.checkout, "env": environment, "stdout": subprocess.DEVNULL}
            statuses.append(subprocess.run(command, timeout=300, **options).returncode)
            for name, value in (line.split("=", 1) for line in output.read_text().splitlines()):
                values[f"steps.{step['id']}.outputs.{name}"] = value
        return statuses, values

    def test_the_wheel_is_built_once_though_the_gate_fails(self):
        self.assertEqual([self.run_job()[0] for _ in range(2)], [[0, 0, 1]] * 2)
        self.assertEqual((self.folder / "builds").read_text(), "wheel -DGRAPHPLACE_CUDA=OFF\n")
        (comment,) = self.api.comments
        self.assertIn("moved_to_cpu", comment["body"])

    def test_the_key_follows_the_sources(self):
        def key():
            return self.run_job(STEPS[:1])[1]["steps.wheel.outputs.key"]

        first = key()
        self.assertRegex(first, r"\Agraphplace-Linux-X64-glibc[\d.]+-\w{32}\Z")
        (self.folder / "sources/build").mkdir()
        self.write("sources/build/graphplace", "built")
        self.assertEqual(key(), first)
        self.write("sources/main.cc", "changed")
        self.assertNotEqual(key(), first)

    def test_no_expression_reaches_a_shell(self):
        self.assertNotIn("${{", "".join(step.get("run", "") for step in STEPS))


@unittest.skipUnless(shutil.which("actionlint"), "actionlint is not on PATH; ./run lint runs it")
class Lint(CommandTest):
    def lint(self, workflow):
        copy_action(self.folder / "graphplace")
        (self.folder / ".github/workflows").mkdir(parents=True)
        self.write(".github/workflows/ci.yml", workflow)
        subprocess.run(["git", "init", "-q"], cwd=self.folder, check=True)
        done = subprocess.run(["actionlint"], cwd=self.folder, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    def test_the_workflow_of_the_manual(self):
        # It reads action.yml only for a local action.
        local = WORKFLOW.replace("OWNER/graphplace@COMMIT", "./graphplace")
        self.assertNotEqual(local, WORKFLOW)
        self.assertEqual(self.lint(local), (0, ""))

    def test_it_would_find_a_wrong_input(self):
        local = WORKFLOW.replace("OWNER/graphplace@COMMIT", "./graphplace")
        self.assertIn('missing input "graph"', self.lint(local.replace("{graph:", "{grahp:"))[1])

    def test_the_steps_of_the_action(self):
        """As a workflow of their own, where it checks expressions, and scripts with shellcheck."""
        inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
        job = {"runs-on": "ubuntu-24.04", "steps": STEPS}
        workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
        self.assertEqual(self.lint(yaml.safe_dump(workflow)), (0, ""))
