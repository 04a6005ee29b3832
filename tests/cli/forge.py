"""Stands in for GitHub: a repository with a pull request, its runner, and the comments' API."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlparse

from harness import PROGRAM, ROOT, CommandTest

BOT = "github-actions[bot]"
ISSUES = "/repos/owner/project/issues"


class CommentsApi(BaseHTTPRequestHandler):
    def answer(self):
        comments, url = self.server.comments, urlparse(self.path)
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        status, reply = 200, {}
        if self.headers["Authorization"] != "Bearer test-token":
            status = 401
        elif self.command in self.server.failures:
            status = self.server.failures[self.command]
        elif len(sent.get("body", "")) > 65_536:
            status = 422
        elif self.command == "PATCH" and url.path.startswith(f"{ISSUES}/comments/"):
            comments[int(url.path.rpartition("/")[2])].update(sent)
        elif url.path != f"{ISSUES}/7/comments":
            status = 404
        elif self.command == "POST":
            comments.append({"id": len(comments), "user": {"login": BOT}, **sent})
        else:
            page, size = (int(parse_qs(url.query)[key][0]) for key in ("page", "per_page"))
            reply = comments[(page - 1) * size : page * size]
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *arguments):
        pass


class ForgeTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.api = HTTPServer(("127.0.0.1", 0), CommentsApi)
        self.api.comments, self.api.failures = [], {}
        threading.Thread(target=self.api.serve_forever, args=[0.01]).start()
        self.addCleanup(self.api.server_close)
        self.addCleanup(self.api.shutdown)
        self.origin, self.checkout = self.folder / "origin", self.folder / "checkout"
        # Nothing of the real environment, which may be a runner's with its own token and API.
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GITHUB_API_URL": f"http://127.0.0.1:{self.api.server_port}",
            "GITHUB_REPOSITORY": "owner/project",
            "GITHUB_WORKFLOW": "CI",
            "GITHUB_JOB": "graphplace",
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_STEP_SUMMARY": str(self.folder / "summary.md"),
        }
        self.write(".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
        self.origin.mkdir()
        self.git("init", "-b", "main")

    def git(self, *arguments, folder=None):
        options = {"cwd": folder or self.origin, "env": self.environment, "text": True}
        done = subprocess.run(["git", *arguments], capture_output=True, **options)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout.strip()

    def commit(self, files):
        """None deletes a file, and a Path makes a link."""
        for name, content in files.items():
            path = self.origin / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            elif content is not None:
                self.write(path, content)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", "change")
        return self.git("rev-parse", "HEAD")

    def check_out(self, branch):
        shutil.rmtree(self.checkout, ignore_errors=True)
        self.git("clone", "--depth=1", "-b", branch, self.origin.as_uri(), str(self.checkout))

    def propose(self, files, meanwhile=None, branch="merge"):
        """Opens a pull request against main, and checks out only one commit."""
        base = self.git("rev-parse", "main")
        self.git("checkout", "-B", "topic")
        head = self.commit(files)
        self.git("checkout", "main")
        if meanwhile:
            self.commit(meanwhile)
        self.git("checkout", "-B", "merge")
        self.git("merge", "--no-ff", "--no-edit", "topic")
        self.git("checkout", "main")
        self.check_out(branch)
        pull = {"number": 7, "base": {"sha": base}, "head": {"sha": head}}
        self.write("event.json", {"pull_request": pull})

    def act(self, status, graph="g.json", program=PROGRAM, **inputs):
        """Runs the Action's last step, and gives the job's summary."""
        self.write("summary.md", "")
        environment = {**self.environment, "GITHUB_TOKEN": "test-token", "GRAPHPLACE": str(program)}
        environment |= {f"INPUT_{key.upper()}": value for key, value in inputs.items()}
        done = subprocess.run(
            [sys.executable, "-I", "-B", ROOT / "action"],
            cwd=self.checkout,
            env={**environment, "INPUT_GRAPH": graph},
            capture_output=True,
            text=True,
            timeout=120,
        )
        self.log = done.stdout
        summary = (self.folder / "summary.md").read_text()
        self.assertEqual((done.returncode, done.stderr), (status, ""), summary[:3000])
        return summary
