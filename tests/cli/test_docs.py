"""The README and the manual: their commands run, their output is real and their links work."""

import json
import os
import re
import subprocess
import sys
import unittest

from harness import PROGRAM, ROOT, TESTDATA, TOWERS, CommandTest

sys.path.append(str(ROOT / "docs"))
import generate  # noqa: E402

PAGES = {path: path.read_text() for path in generate.pages()}
# These need TensorFlow, a terminal or a build of their own. Other suites do what they do.
ELSEWHERE = ("./run ", "python ", "git config ", "printf ", "source <(graphplace --completion ")
ELSEWHERE += ("cmake ", "/tmp/example/", "pip install ")
# This would change the machine.
INSTALLERS = ("apt-get install ",)


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def schema_keys(value):
    if isinstance(value, dict):
        yield from value.get("properties", {})
        value = list(value.values())
    for part in value if isinstance(value, list) else []:
        yield from schema_keys(part)


def anchors(text):
    prose = re.sub(r"^```.*?^```", "", text, flags=re.DOTALL | re.MULTILINE)
    titles = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


class Manual(CommandTest):
    def shell(self, script, folder):
        path = f"{self.folder}:{os.environ['PATH']}"
        options = {"cwd": folder, "env": {**os.environ, "PATH": path}, "capture_output": True}
        return subprocess.run(["bash", "-e", "-c", script], timeout=300, **options)

    def test_commands_run(self):
        (self.folder / "graphplace").symlink_to(PROGRAM)
        count = 0
        for number, (page, text) in enumerate(PAGES.items()):
            folder = self.folder / str(number)
            folder.mkdir()
            (folder / "testdata").symlink_to(TESTDATA)
            generate.write_example_files(text, folder)
            for command in "".join(blocks(text, "sh")).replace("\\\n", "").splitlines():
                if not command.startswith("graphplace "):
                    self.assertTrue(
                        command.startswith(ELSEWHERE + INSTALLERS), f"nothing tests: {command}"
                    )
                    continue
                with self.subTest(page=page.name, command=command):
                    done = self.shell(command, folder)
                    # Whether two timings differ is no fault of the page.
                    may_find = re.search(r" replay .*--baseline", command)
                    self.assertIn(done.returncode, (0, 1) if may_find else (0,), done)
                    count += 1
        self.assertGreater(count, 10)

    def test_transcripts_and_generated_blocks_are_current(self):
        self.maxDiff = None
        for page, text in PAGES.items():
            with self.subTest(page=page.name):
                self.assertEqual(text, generate.refreshed(text, PROGRAM), "run docs/generate.py")

    def test_no_transcript_or_generated_block_escapes_the_generator(self):
        manual = "".join(PAGES.values())
        self.assertEqual(len(generate.TRANSCRIPT.findall(manual)), manual.count("\n$ "))
        names = [name for _, name, _ in generate.GENERATED.findall(manual)]
        self.assertCountEqual(names, generate.GENERATORS)

    def test_each_guide_shows_output(self):
        for page in ROOT.glob("docs/guides/*.md"):
            self.assertRegex(PAGES[page], generate.TRANSCRIPT, page.name)

    def test_json_examples_are_accepted(self):
        flags = {"ops": "--catalog", "jobs": "--cluster", "require": "--rules"}
        for page, text in PAGES.items():
            for example in blocks(text, "jsonc?"):
                keys = json.loads(re.sub(r"\A//.*", "", example))
                name = self.write("example.json", example)
                flag = next((flags[key] for key in keys if key in flags), "--plan")
                arguments = [name] if "node" in keys else [TOWERS, flag, name]
                if flag in ("--plan", "--rules") and "node" not in keys:
                    cluster = {"jobs": {"ps": {"tasks": 2}, "worker": {"gpus": 4}}}
                    arguments += ["--cluster", self.write("cluster.json", cluster)]
                with self.subTest(page=page.name, example=example):
                    command = [PROGRAM, "check", *arguments, "--fail-on", "never"]
                    done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
                    # An example may name a node of a model that it only imagines.
                    self.assertTrue(done.returncode == 0 or "has no node" in done.stderr, done)

    def test_links_lead_somewhere(self):
        for page, text in PAGES.items():
            for link in re.findall(r"\]\((?!https?:)([^)]+)\)", text):
                name, _, anchor = link.partition("#")
                target = (page.parent / name).resolve() if name else page
                with self.subTest(page=page.name, link=link):
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target.read_text()))

    def test_the_packages_listed_are_those_that_run_installs(self):
        def packages(text, start):
            return set(re.search(rf"{start} (g\+\+ .*)", text.replace("\\\n", ""))[1].split())

        installed = packages((ROOT / "run").read_text(), "install") - {"ccache", "doctest-dev"}
        page = PAGES[ROOT / "docs/reference/install.md"]
        self.assertEqual(packages(page, "apt-get install"), installed)

    def test_the_files_that_the_architecture_names_exist(self):
        names = re.findall(r"`([\w./*]+\.(?:h|cc|py|cmake))`", PAGES[ROOT / "docs/architecture.md"])
        self.assertGreater(len(names), 30)
        folders = ("action", "cli", "cmake", "docs", "lib", "schemas", "testdata", "tests")
        files = [path for folder in folders for path in (ROOT / folder).rglob("*")]
        for name in names:
            self.assertTrue(any(path.match(name) for path in files), name)

    def test_the_readme_lists_each_page(self):
        for page in ROOT.glob("docs/**/*.md"):
            self.assertIn(f"]({page.relative_to(ROOT)})", PAGES[ROOT / "README.md"])

    def test_each_flag_is_in_the_manual(self):
        manual = "".join(PAGES.values())
        commands = re.findall(r"^  (\w+)  ", self.run_program("--help").stdout, re.MULTILINE)
        self.assertIn("place", commands)
        for command in commands:
            for flag in re.findall(r"^  (?:-\w,)?(--[\w-]+)", self.help(command), re.MULTILINE):
                plain = re.sub(r"^--(old|new)-", "--", flag)
                self.assertTrue(re.search(rf"[` ,]{plain}\b", manual), f"{command} {flag}")

    def test_each_key_of_a_settings_file_is_in_the_manual(self):
        for kind, name in (("plan", "plans"), ("cluster", "clusters"), ("rules", "rules")):
            schema = json.loads((ROOT / f"schemas/json/{kind}.schema.json").read_text())
            page = PAGES[ROOT / f"docs/reference/{name}.md"]
            # "cluster" is the key of a TF_CONFIG.
            for key in set(schema_keys(schema)) - {"$schema", "version", "cluster"}:
                self.assertTrue(re.search(rf'[`"]{key}[`"]', page), f"{kind}: {key}")

    def help(self, command):
        return self.run_program(command, "--help").stdout


class Generator(unittest.TestCase):
    OUTPUT = (
        "A graph\nStep 'train'\n  GPU:0  9 MiB\nStep 'init'\n  GPU:0  2 MiB\nVerdict: it fits.\n"
    )

    def test_an_excerpt_follows_reworded_and_moved_lines(self):
        shown = "The step 'init'\n  GPU:0  9 MiB\n...\nVerdict: fits.\n...\n"
        fresh = "...\nStep 'init'\n  GPU:0  2 MiB\nVerdict: it fits.\n"
        self.assertEqual(generate.excerpt(shown, self.OUTPUT), fresh)
        self.assertEqual(generate.excerpt(fresh, self.OUTPUT), fresh)

    def test_a_transcript_without_gaps_shows_everything(self):
        self.assertEqual(generate.excerpt("A graph\n", self.OUTPUT), self.OUTPUT)

    def test_lines_that_are_gone_need_an_edit(self):
        with self.assertRaises(generate.ManualError):
            generate.excerpt("...\nWrote out/placed.meta and out/report.json\n", self.OUTPUT)

    def test_two_replays_may_differ_in_their_times_but_not_their_kernels(self):
        first, slower, other = map(
            generate.without_measurements,
            (
                "on cpu (Xeon(R))\nMatMul  m8 k4 n2  991.77 us  7 steady  9%",
                "on cpu (EPYC)\nMatMul  m8 k4 n2  1.20 ms  15 time  12.5%",
                "on cpu (Xeon(R))\nMatMul  m8 k4 n3  991.77 us  7 steady  9%",
            ),
        )
        self.assertEqual(first, slower)
        self.assertNotEqual(first, other)
