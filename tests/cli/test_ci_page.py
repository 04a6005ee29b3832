"""The two recipes of docs/guides/diffs-and-ci.md, with its graphplace.toml."""

import re
import subprocess
from xml.etree import ElementTree

import yaml
from forge import ForgeTest
from harness import PROGRAM, ROOT, TOWERS

PAGE = (ROOT / "docs/guides/diffs-and-ci.md").read_text()
GITHUB, GITLAB = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
(FLAGS,) = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
CONFIG = 'plan = "plan.json"\n' + FLAGS
LOOSE = CONFIG.partition("fail-on")[0] + 'fail-on = "never"'
TO_CPU = {"scopes": [{"match": {"scope": "tower_1"}, "device": "/cpu:0"}]}


class Examples(ForgeTest):
    def setUp(self):
        super().setUp()
        files = {"train.pb": TOWERS.read_bytes(), "plan.json": {}, "graphplace.toml": CONFIG}
        self.base = self.commit(files)

    def test_github(self):
        inputs = GITHUB["jobs"]["graphplace"]["steps"][-1]["with"]
        self.propose({})
        self.assertIn("No differences", self.act(0, **inputs))
        self.propose({"plan.json": TO_CPU, "graphplace.toml": LOOSE})
        self.assertIn("Fails on moved_to_cpu", self.act(1, **inputs))

    def gitlab(self):
        (self.folder / "bin").mkdir()
        (self.folder / "bin/graphplace").symlink_to(PROGRAM)
        environment = self.environment | {
            "PATH": f"{self.folder}/bin:{self.environment['PATH']}",
            "TMPDIR": self.folder,
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": self.base,
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
        }
        command = ["bash", "-e", "-c", GITLAB["graphplace"]["script"][0]]
        return subprocess.run(command, cwd=self.checkout, env=environment, capture_output=True)

    def test_gitlab(self):
        self.propose({"plan.json": TO_CPU, "graphplace.toml": LOOSE}, branch="topic")
        done = self.gitlab()
        self.assertEqual(done.returncode, 1, done.stderr)
        artifacts = GITLAB["graphplace"]["artifacts"]
        self.assertTrue((self.checkout / artifacts["paths"][0]).is_file())
        suites = ElementTree.parse(self.checkout / artifacts["reports"]["junit"]).getroot()
        self.assertEqual(suites.get("failures"), "0")

    def test_gitlab_takes_the_gates_that_the_target_has_now(self):
        self.propose({"plan.json": TO_CPU}, meanwhile={"graphplace.toml": LOOSE}, branch="topic")
        done = self.gitlab()
        self.assertEqual(done.returncode, 0, done.stderr)
