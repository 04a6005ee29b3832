"""An audit's report.html, in a browser: its frame, its tables and its search."""

from harness import ON_TWO_BY_TWO, TESTDATA, TOWERS
from large_graph import large_graph
from pages import HOSTILE_NAMES, PageTest, no_ops, shown
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select


class Audit(PageTest):
    def test_the_verdict_and_the_tables_need_no_script(self):
        self.run_program("audit", TOWERS, *ON_TWO_BY_TWO, "--batch", "100000", "-o", "out",
                         "--no-replay", status=1)  # fmt: skip
        self.disable_scripts()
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
        peak = self.figures()["Fullest device"][2].rpartition("its peak is ")[2]
        self.assertIn(f"Peak: {peak} at", self.text("#timeline .readout"))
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

    def test_charts_are_drawn_again_for_paper(self):
        self.audit_towers()
        charts = "#batch svg, #timeline svg, .tile, .lives i"
        self.browser.execute_script("dispatchEvent(new Event('beforeprint'))")
        (sheet,) = self.rectangles("main")
        self.assertLess(sheet["width"], 950)
        self.assertLess(max(each["right"] for each in self.rectangles(charts)), sheet["right"])
        self.assertLess(int(self.find("#batch svg").get_attribute("width")), 950)
        self.browser.execute_script("dispatchEvent(new Event('afterprint'))")
        self.assertGreater(self.rectangles("#batch svg")[0]["width"], 1100)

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
        self.size_map_by("Nodes")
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
