"""report.html, in a browser."""

import json
import shlex
import subprocess

from browser import load, start_browser
from harness import ON_TWO_BY_TWO, PROGRAM, TESTDATA, TOWERS, CommandTest
from large_graph import large_graph
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

HOSTILE_NAMES = [
    "</script><script>document.title='run'</script>",
    "<!--<script><img src=x onerror=document.title='run'>",
    "a|b `c` $(d) {{data}}",
    "=cmd",
    "::error",
    "-flag",
    "two\nlines",
    "\x1b[2J\x010\x01'",
    "__proto__/caf\u00e9/\U0001f600",
    "__proto__/caf\u00e8",
]


def shown(name):
    return "".join(f"\\x{ord(c):02x}" if c < " " else c for c in name)


def no_ops(*names, **fields):
    return {"node": [{"name": name, "op": "NoOp", **fields} for name in names]}


class PageTest(CommandTest):
    """Each test also fails if its pages log anything, or ask for anything but themselves."""

    @classmethod
    def setUpClass(cls):
        cls.browser = start_browser()
        cls.addClassCleanup(cls.browser.quit)

    def setUp(self):
        super().setUp()
        self.page = self.folder / "out/report.html"
        self.browser.get("about:blank")
        self.browser.get_log("performance")

    def tearDown(self):
        self.assertEqual(self.browser.get_log("browser"), [])
        events = [json.loads(e["message"])["message"] for e in self.browser.get_log("performance")]
        requested = {
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
        }
        self.assertEqual(requested - {"data:,"}, {self.page.as_uri()})

    def open(self, *arguments, status=0):
        self.run_program(*arguments, "-o", "out", status=status)
        load(self.browser, self.page)

    def audit(self, *arguments, status=0):
        self.open("audit", *arguments, "--no-replay", status=status)

    def audit_towers(self):
        self.audit(TOWERS, *ON_TWO_BY_TWO, "--batch", "128")

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.find(selector).text

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.browser.execute_script(script, selector)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def focused(self):
        return self.browser.switch_to.active_element

    def search(self, query):
        self.browser.execute_script(
            "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))",
            self.find("#search input"),
            query,
        )

    def tile(self, label):
        return self.find(f'.tile[aria-label^="{label},"]')

    def assert_answer_is_explains(self):
        """Runs the command that the page shows, in a shell."""
        command = self.text(".command").replace("graphplace", shlex.quote(str(PROGRAM)), 1)
        done = subprocess.run(
            ["bash", "-c", command], cwd=self.folder, capture_output=True, text=True, timeout=120
        )
        self.assertLess(done.returncode, 2, done.stderr)
        parts = done.stdout.split("\n\n")[1:]
        move = next(i for i, part in enumerate(parts) if part.startswith(("To move", "No plan")))
        self.assertEqual(self.text(".explanation").split(), " ".join(parts[:move]).split())


class Audit(PageTest):
    def test_the_verdict_and_the_tables_need_no_script(self):
        self.run_program("audit", TOWERS, *ON_TWO_BY_TWO, "--batch", "100000", "-o", "out",
                         "--no-replay", status=1)  # fmt: skip
        disable = "Emulation.setScriptExecutionDisabled"
        self.browser.execute_cdp_cmd(disable, {"value": True})
        self.addCleanup(self.browser.execute_cdp_cmd, disable, {"value": False})
        self.browser.get(self.page.as_uri())
        self.assertIn("does not fit", self.text("#verdict h2"))
        self.assertIn("which has 12.88 GiB", self.text("#findings"))
        self.assertIn("Activations", self.text("#memory table"))
        self.assertIn("Largest live tensors", self.text("#timeline"))
        self.assertIn("ps/0 CPU:0", self.text("#traffic table"))

    def test_the_charts_have_the_figures_of_the_tables(self):
        self.audit_towers()
        self.assertEqual(self.text("#verdict h2"), "Placed, and fits in memory")
        peaks = self.texts("#memory .bar .number")
        for peak in peaks:
            self.assertIn(peak, self.text("#memory table"))
        self.assertIn(f"Peak: {self.texts('#verdict .figure')[1]}", self.text("#timeline .readout"))
        self.find("#timeline svg").send_keys(Keys.HOME)
        self.assertNotIn("Peak", self.text("#timeline .readout"))
        for size in self.texts("#traffic .matrix td:not(.none)"):
            self.assertIn(size, self.text("#traffic .table"))
        self.assertIn("No kernels were replayed", self.text("#replay"))

        Select(self.find("#memory select")).select_by_index(1)
        self.assertNotEqual(self.texts("#memory .bar .number"), peaks)
        self.assertNotIn("'train'", self.text("#memory") + self.text("#traffic"))

    def test_the_roofline_has_each_kernel(self):
        self.open("audit", TOWERS, *ON_TWO_BY_TWO, "--batch", "2", "--top", "4")
        self.assertEqual(len(self.texts("#replay circle.kernel, #replay .rate")), 4)
        self.assertRegex(self.text("#replay .readout"), r"GFLOP/s, \S+ of the roof")

    def test_unknown_sizes_are_lower_bounds(self):
        self.audit(TOWERS, "--gpus", "2", "--soft")
        self.assertIn("no capacity", self.text("#verdict h2"))
        self.assertIn("a lower bound", self.text("#verdict"))
        self.assertIn("no capacity given", self.text("#memory .bars"))
        self.assertIn("+", self.text("#memory .bars"))
        self.assertIn("--batch", self.text("#memory"))

    def test_two_runs_give_the_same_bytes(self):
        self.audit_towers()
        first = self.page.read_bytes()
        self.audit_towers()
        self.assertEqual(self.page.read_bytes(), first)

    def test_the_theme_follows_the_system_until_it_is_chosen(self):
        def is_dark():
            colour = self.find("body").value_of_css_property("background-color")
            return int(colour.split("(")[1].split(",")[0]) < 128

        self.audit_towers()
        for scheme in ("dark", "light"):
            features = [{"name": "prefers-color-scheme", "value": scheme}]
            self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
            self.assertEqual(is_dark(), scheme == "dark")
        self.find("#theme").send_keys(Keys.ENTER)
        self.assertTrue(is_dark())

    def test_a_narrow_screen_does_not_scroll_sideways(self):
        metrics = {"width": 380, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.clearDeviceMetricsOverride", {})
        self.audit_towers()
        self.assertLessEqual(self.find("html").get_property("scrollWidth"), 380)

    def test_a_graph_that_cannot_be_placed(self):
        self.audit(TESTDATA / "ten_nodes.json", "--gpus", "1", status=1)
        self.assertEqual(self.text("#verdict h2"), "Cannot be placed")
        self.assertIn("--soft", self.text("#findings"))
        self.assertIn("unplaced", self.text("#map .legend"))
        link = self.find("#findings a.node")
        link.click()
        self.assertRegex(self.text("#answer"), rf"^'{link.text}' \(\w+\) cannot be placed")
        self.assert_answer_is_explains()

    def test_a_hundred_parameter_servers(self):
        devices = [f"/job:ps/task:{task}" for task in range(120)]
        variable = {"op": "VariableV2", "attr": {"dtype": "float32", "shape": [64]}}
        nodes = [{"name": f"v{i}", "device": each, **variable} for i, each in enumerate(devices)]
        inputs = [node["name"] for node in nodes]
        nodes.append({"name": "sum", "op": "AddN", "input": inputs, "device": "/job:worker"})
        self.audit(self.write("g.json", {"node": nodes}))
        self.assertIn("fullest of 12", self.text("#memory"))
        self.assertIn("120 ps CPU devices", self.text("#map .legend"))
        self.assertIn("The busiest of 120 senders", self.text("#traffic"))
        self.search("sum")
        self.assert_answer_is_explains()

    def test_names_stay_text(self):
        graph = no_ops(*HOSTILE_NAMES, device="/gpu:3")
        graph["node"][0]["attr"] = {"_class": [f"loc:@{name}" for name in HOSTILE_NAMES[1:]]}
        self.audit(self.write("<i>.json", graph), "--gpus", "1", status=1)
        self.assertEqual(self.texts("#results .node"), [shown(name) for name in HOSTILE_NAMES])
        for name in HOSTILE_NAMES:
            with self.subTest(name):
                self.search(shown(name))
                self.assertEqual(self.text("#answer .node"), shown(name))
                self.assert_answer_is_explains()
        self.assertEqual(self.browser.title, "Audit of <i>.json")
        self.assertEqual(len(self.texts("script, img")), 2)
        self.assertNotIn(b"\x1b", self.page.read_bytes())

    def test_a_hundred_thousand_nodes(self):
        self.audit(self.write("g.json", large_graph(100_000)), "--gpus", "4", "--soft")
        self.assertLess(self.page.stat().st_size, 5_000_000)
        self.search("residual_block_9999_ update")
        self.assertEqual(self.text("#matches"), "1 of 100,001 nodes")
        self.assert_answer_is_explains()

    def test_a_group_too_large_for_every_chain_says_so(self):
        graph = no_ops(*(f"n{i}" for i in range(3000)), attr={"_class": ["loc:@n0"]})
        self.audit(self.write("g.json", graph), "--gpus", "1")
        self.search("n5")
        self.assert_answer_is_explains()
        self.search("n2999")
        self.assertIn("left out, as the group is large", self.text("#answer"))

    def test_the_answers_are_those_of_explain(self):
        for graph, queries in [
            (
                (TOWERS, *ON_TWO_BY_TWO, "--batch", 2),
                ["tower_1/conv1", "VariableV2", "Apply", "save", "read"],
            ),
            ((TESTDATA / "ten_nodes.json", "--gpus", "2", "--soft"), ["tag", "summary", "axes"]),
            ((TESTDATA / "control_flow", "--gpus", "1", "--soft"), ["Func/", "body", "Switch"]),
        ]:
            self.audit(*graph)
            for query in queries:
                with self.subTest(query):
                    self.search(query)
                    self.assert_answer_is_explains()

    def test_searching_by_keyboard(self):
        self.audit_towers()
        start = self.tile("tower_0")
        start.send_keys("/")
        self.press("TOWER_1 conv2d")
        results = self.texts("#results .node")
        self.assertTrue(all("tower_1" in name for name in results))
        self.press(Keys.DOWN, Keys.DOWN, Keys.UP, Keys.ENTER)
        self.assertEqual(self.text("#answer .node"), results[1])
        self.assertEqual(self.focused(), self.find("#answer"))
        self.press(Keys.ESCAPE, "?")
        self.assertEqual(self.text("#answer"), "No node matches.")
        self.press(Keys.ESCAPE)
        self.assertEqual(self.focused(), start)

    def test_a_tensor_at_the_peak_leads_to_its_node(self):
        self.audit_towers()
        link = self.find("#timeline td a")
        link.click()
        self.assertEqual(self.text("#answer .node"), link.text.rsplit(":", 1)[0])

    def test_drilling_down_by_mouse(self):
        self.audit_towers()
        self.tile("tower_1").click()
        self.assertEqual(self.texts(".trail > *"), ["All nodes", "tower_1"])
        self.assertNotIn("worker/0", self.text("#map .legend"))
        self.tile("conv1").click()
        self.assertIn("'tower_1/conv1' (Conv2D) runs on worker/1 GPU:0", self.text("#answer"))
        self.browser.execute_script("scrollTo(0, 0)")
        self.find(".trail button").click()
        self.assertEqual(self.texts(".trail > *"), ["All nodes"])

    def test_each_of_thousands_of_siblings_is_a_few_levels_down(self):
        siblings = [f"{stem}_{i}" for stem in ("Add", "Mul") for i in range(1000)]
        self.audit(self.write("g.json", no_ops(*siblings)))
        self.assertEqual(self.texts(".tile b"), ["Add_*", "Mul_*"])
        self.tile("Mul_*").send_keys(Keys.ENTER)
        self.press(Keys.ENTER, Keys.ENTER, Keys.ENTER)
        self.assertRegex(self.text("#answer .node"), r"^Mul_\d+$")

    def test_drilling_down_by_keyboard(self):
        self.audit(self.write("g.json", no_ops("a/x/1", "a/x/2", "a/y", "b/1", "b/2")))
        self.tile("a").send_keys(Keys.RIGHT)
        self.assertEqual(self.focused(), self.tile("b"))
        self.press(Keys.LEFT, Keys.ENTER, Keys.ENTER)
        self.assertEqual(self.texts(".trail > *"), ["All nodes", "a", "x"])
        self.press(Keys.ENTER)
        self.assertEqual(self.text("#answer .node"), "a/x/1")
        self.press(Keys.ESCAPE, Keys.ESCAPE)
        self.assertEqual(self.focused(), self.tile("x"))
        self.press(Keys.ESCAPE, Keys.ESCAPE)
        self.assertEqual(self.texts(".trail > *"), ["All nodes"])


class Diff(PageTest):
    def test_a_new_plan(self):
        plan = {"scopes": [{"match": {"scope": "tower_1"}, "override": "/cpu:0"}]}
        flags = ["--gpus", "2", "--soft", "--batch", "8", "--budget", "GPU=1GiB", "--reserve", 0]
        self.open("diff", TOWERS, *flags, "--new-plan", self.write("p.json", plan), status=1)
        self.assertRegex(self.text("#verdict h2"), r"^Fails: \d+ moved")
        self.assertIn("p.json", self.text("#moves"))
        self.assertIn("of 1.00 GiB", self.text("#memory .bars"))
        self.assertIn("CPU:0 → GPU:0", self.text("#traffic .bars"))
        self.assertIn("moved", self.tile("tower_1").get_attribute("aria-label"))
        self.search("tower_1/conv1")
        self.assertRegex(self.text(".change"), r"Moved from GPU:\d to CPU:0\nCause: .*p\.json")
        self.assert_answer_is_explains()

    def test_nodes_that_come_and_go(self):
        old = self.write("old.json", no_ops("stays", HOSTILE_NAMES[0]))
        new = no_ops("stays")
        new["node"].append({"name": HOSTILE_NAMES[1], "op": "Const", "attr": {"value": 1}})
        self.open("diff", old, self.write("new.json", new), "--gpus", "0", status=1)
        self.assertIn("1 added, 1 removed", self.text("#verdict h2"))
        for name, fate in zip(HOSTILE_NAMES, ["Removed", "Added"], strict=False):
            self.search(name)
            self.assertIn(f"{name}\n{fate}", self.text(".change"))
        self.assertEqual(len(self.texts("script, img")), 2)

    def test_renamed_variables(self):
        def graph(scope):
            nodes = [
                {
                    "name": f"{scope}/w{i}",
                    "op": "VariableV2",
                    "attr": {"dtype": "float32", "shape": [i + 1]},
                }
                for i in range(30)
            ]
            return self.write(f"{scope}.json", {"node": nodes})

        self.open("diff", graph("old"), graph("new"), "--gpus", "0", status=1)
        self.assertIn("old/w29", self.text("#checkpoint"))
        self.assertIn("Not listed: 10 more.", self.text("#nodes"))
        self.search("new/w29")
        self.assertIn("It was named 'old/w29'", self.text(".change"))

    def test_a_saved_report_has_no_explanations(self):
        flags = ["--gpus", "2", "--soft"]
        saved = self.write("saved.json", self.report("place", TOWERS, *flags))
        self.open("diff", TOWERS, saved, *flags)
        self.assertIn("No differences", self.text("#verdict h2"))
        self.assertIn("Not compared", self.text("#memory"))
        self.assertIn("no more to explain", self.text("#answer"))
