"""The commands of docs/guides/diffs-and-ci.md, run as its two examples run them."""

import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import yaml
from harness import PROGRAM, ROOT, TOWERS, CommandTest

PAGE = (ROOT / "docs/guides/diffs-and-ci.md").read_text()
GITHUB, GITLAB = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
COMMIT = """
git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -q -m first
git update-ref refs/remotes/origin/main HEAD
"""


class Examples(CommandTest):
    def setUp(self):
        super().setUp()
        shutil.copy(TOWERS, self.folder / "model.meta")
        self.write("plan.json", {})
        self.assertEqual(self.shell(COMMIT, {}), 0)
        self.write("plan.json", {"scopes": [{"match": {"scope": "tower_1"}, "device": "/cpu:0"}]})

    def shell(self, script, variables):
        environment = {**os.environ, **{key: str(value) for key, value in variables.items()}}
        environment.update(GRAPHPLACE=str(PROGRAM), GIT_CONFIG_GLOBAL=os.devnull)
        options = {"cwd": self.folder, "env": environment, "capture_output": True}
        return subprocess.run(["bash", "-e", "-c", script], **options).returncode

    def test_github(self):
        job = GITHUB["jobs"]["placement"]
        scripts = {step.get("name"): step.get("run") for step in job["steps"]}
        variables = {**job["env"], "GITHUB_BASE_REF": "main"}
        self.assertEqual(
            [self.shell(scripts[name], variables) for name in ("Check", "Diff")], [0, 1]
        )
        self.assertIn("Fails on moved_to_cpu", (self.folder / "diff.md").read_text())
        self.assertIn('"2.1.0"', (self.folder / "check.sarif").read_text())

    def test_github_writes_only_where_its_token_may(self):
        self.assertEqual(GITHUB["permissions"]["actions"], "read")
        job = GITHUB["jobs"]["placement"]
        self.assertIn("head.repo.full_name == github.repository", job["env"]["MAY_WRITE"])
        writers = [step for step in job["steps"] if re.search("gh pr |upload-sarif", str(step))]
        self.assertEqual(len(writers), 2)
        for step in writers:
            self.assertIn("env.MAY_WRITE == 'true'", step["if"])

    def test_gitlab(self):
        job = GITLAB["placement"]
        variables = {**job["variables"], "CI_MERGE_REQUEST_DIFF_BASE_SHA": "HEAD"}
        self.assertEqual(self.shell(job["script"][0], variables), 1)
        self.assertTrue((self.folder / job["artifacts"]["paths"][0]).is_file())
        suites = ElementTree.parse(self.folder / job["artifacts"]["reports"]["junit"]).getroot()
        self.assertEqual(suites.get("failures"), "0")
