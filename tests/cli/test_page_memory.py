"""The head of report.html, and its charts of memory."""

import base64
import gzip
import itertools
import json
import re

from browser import load
from harness import TESTDATA, own_graphs
from nodes import feed, graph, node, variable
from pages import PageTest, dense_chain, keras_like
from selenium.webdriver import Keys

MIB = 1 << 18  # Of floats.
DATA = r'<script id="data" type="application/(json|gzip)">(.*?)</script>'
WIDTHS = {"a": 4096, "b": 1024, "c": 2048, "d": 8}


class Head(PageTest):
    def servers_and_gpus(self, server, gpu):
        """The server holds 2,400 MiB, and each GPU 7,000."""
        nodes = [variable("table", [2400, MIB], device="/job:ps/cpu:0")]
        nodes += [variable(f"w{i}", [7000, MIB], device=f"/job:worker/gpu:{i}") for i in (0, 1)]
        jobs = {"ps": {"tasks": 1, **server}, "worker": {"tasks": 1, "gpus": 2, **gpu}}
        cluster = self.write("c.json", {"jobs": jobs})
        return self.write("g.json", graph(nodes)), "--cluster", cluster

    def test_it_names_the_model_its_inputs_and_the_card(self):
        model = self.write("g.json", keras_like({"a": 8}, name="tiny"))
        self.audit(model, "--gpu", "Tesla T4", "--batch", "2048")
        self.assertEqual(self.text("h1"), "Audit of tiny")
        self.assertIn("The predict step of 'tiny': 2,048 parameters", self.text("main"))
        figures = self.figures()
        self.assertEqual(figures["Inputs"], ["x [2048, 256] float32"])
        self.assertEqual((figures["Batch"], figures["Card"]), (["2,048"], ["t4"]))
        needed, device, rest = figures["Fullest device"]
        self.assertIn(f"{needed} 13.31 GiB", self.text("#memory table"))
        self.assertEqual(device, "GPU:0")
        self.assertIn("needed of 13.31 GiB usable", rest)

    def test_it_says_what_was_not_given(self):
        self.audit(self.write("g.json", keras_like({"a": 8})))
        figures = self.figures()
        self.assertEqual((figures["Batch"], figures["Card"]), (["not given"], ["no card given"]))
        self.assertIn("a lower bound", figures["Fullest device"][2])

    def test_a_graph_that_cannot_be_placed_still_has_inputs(self):
        nodes = [feed("x", [3], device="/gpu:5")]
        self.audit(self.write("g.json", graph(nodes)), "--gpus", "1", status=1)
        self.assertEqual(self.figures()["Inputs"], ["x [3] float32"])

    def test_a_small_server_does_not_hide_the_gpus(self):
        for gpu in ({}, {"gpu_memory": "80GiB"}):
            with self.subTest(gpu):
                flags = self.servers_and_gpus({"memory": "4GiB"}, gpu)
                self.audit(*flags, "--budget", "ps=4GiB")
                self.assertRegex(self.figures()["Fullest device"][1], "worker.* GPU:0")
                self.assertRegex(self.figures()["Closest to its capacity"][1], "ps.* CPU:0")

    def test_a_server_that_runs_out_comes_first(self):
        self.audit(*self.servers_and_gpus({"memory": "2GiB"}, {"gpu_memory": "80GiB"}), status=1)
        self.assertRegex(self.figures()["Fullest device"][1], "ps.* CPU:0")
        self.assertRegex(self.figures()["Holds the most"][1], "worker.* GPU:0")


class Lifetimes(PageTest):
    def lives(self):
        """By name: the size, and where the bar starts and ends."""
        bars = self.rectangles(".lives i")
        rows = zip(self.texts(".lives .node"), self.texts(".lives .number"), bars, strict=True)
        return {name: (size, bar["left"], bar["right"]) for name, size, bar in rows}

    def test_each_tensor_lives_until_its_reader_has_run(self):
        for xla in (False, True):
            with self.subTest(xla=xla):
                self.audit(self.write("g.json", keras_like(WIDTHS, xla=xla)), "--batch", "1024")
                a, b, c = (self.lives()[f"{name}/MatMul:0"] for name in "abc")
                self.assertEqual([a[0], b[0], c[0]], ["16.0 MiB", "4.0 MiB", "8.0 MiB"])
                self.assertTrue(a[1] < b[1] < a[2] <= c[1] + 1 < b[2] < c[2], (a, b, c))
                peak = self.rectangles("#timeline .dot")[0]["x"]
                self.assertTrue(a[1] < peak < a[2])
                self.assertIn("a/MatMul:0", self.texts(".at-peak .node"))
                self.assertNotIn("c/MatMul:0", self.texts(".at-peak .node"))
                self.assertEqual("XLA takes one block" in self.text("#timeline"), xla)

    def test_the_curve_falls_within_a_compiled_step(self):
        self.audit(self.write("g.json", keras_like(WIDTHS, xla=True)), "--batch", "1024")
        peak = self.figures()["Fullest device"][2].rpartition("its peak is ")[2]
        self.assertRegex(self.text("#timeline .readout"), rf"^Peak: {peak} at .*, b/MatMul$")
        self.find("#timeline svg").send_keys(Keys.RIGHT)
        size, name = re.fullmatch(
            r"(\S+) MiB at .*, (.+)", self.text("#timeline .readout")
        ).groups()
        self.assertEqual(name, "c/MatMul")
        self.assertLess(float(size), float(peak.split()[0]) - 7)

    def test_every_curve_tops_out_at_its_peak(self):
        ways = [["--no-xla"], ["--xla"], ["--xla", "--concurrency", "3"]]
        for (name, path), way in itertools.product(own_graphs().items(), ways):
            flags = ["--gpus", "2", "--soft", "--batch", "8", *way, "--no-replay", "-o", "out"]
            self.run_program("audit", path, *flags)
            kind, text = re.search(DATA, self.page.read_text(), re.DOTALL).groups()
            data = json.loads(text if kind == "json" else gzip.decompress(base64.b64decode(text)))
            self.assertTrue(data["steps"][0]["timelines"], name)
            for step in data["steps"]:
                peaks = {each["device"]: each["parts"][3] for each in step["devices"]}
                for line in step["timelines"]:
                    with self.subTest(name, way=way, step=step["name"], device=line["device"]):
                        self.assertEqual(max(m[1] for m in line["moments"]), peaks[line["device"]])
        load(self.browser, self.page)

    def test_a_row_leads_to_its_node(self):
        self.audit_towers()
        self.assertEqual(len(self.texts(".lives li")), 24)
        self.assertIn("Received", self.text("#timeline"))
        link = self.find(".lives a")
        link.click()
        self.assertEqual(self.text("#answer .node"), link.text.rsplit(":", 1)[0])


class Batches(PageTest):
    def rows(self):
        cells = self.texts("#batch td")
        return [cells[i : i + 4] for i in range(0, len(cells), 4)]

    def test_each_point_is_what_memory_counts(self):
        flags = [self.write("g.json", keras_like(WIDTHS)), "--gpu", "t4"]
        self.audit(*flags, "--batch", "4096")
        self.assertEqual(len(self.rows()), 7)
        self.assertEqual(len(self.texts("#batch circle.count")), 7)
        for batch, peak, needed, _ in self.rows():
            status = int(float(needed.split()[0]) > 13.31 and needed.endswith("GiB"))
            done = self.run_program(
                "memory", *flags, "--batch", batch.replace(",", ""), status=status
            )
            self.assertRegex(done.stdout, rf"GPU:0 .* {peak} +{needed} +13.31 GiB")
        self.assertRegex(self.text("#batch .readout"), r"^Batch 4,096: GPU:0 needs")
        now, ring = self.rectangles("#batch .now, #batch .cursor")
        self.assertAlmostEqual(now["x"], ring["x"] + ring["width"] / 2, delta=2)

    def test_every_card_has_a_line_and_no_labels_collide(self):
        model = self.write("g.json", keras_like(WIDTHS))
        self.audit(model, "--gpu", "l4", "--batch", "8")
        self.assertEqual(self.texts(".chosen text"), ["20.07 GiB  l4"])
        named = [title.partition(":")[0].split(", ") for title in self.texts(".card title")]
        table = self.run_program("memory", model, "--gpu", "all", "--batch", "8").stdout
        cards = re.findall(r"^  (\S+) +[\d.]+ GiB .* fits", table, re.MULTILINE)
        self.assertCountEqual(itertools.chain(*named), cards)
        self.assertLess(len(named), len(cards))
        for above, below in itertools.pairwise(self.rectangles(".card text")):
            self.assertLessEqual(above["bottom"], below["top"])
        top_card = self.rectangles(".card path")[0]
        self.assertLess(self.rectangles("#batch circle.count")[-1]["top"], top_card["bottom"])

    def test_without_a_batch_none_is_marked(self):
        self.audit(self.write("g.json", keras_like(WIDTHS)))
        self.assertEqual(len(self.rows()), 6)
        self.assertEqual(self.texts("#batch .now, #batch .chosen"), [])

    def test_it_says_why_there_is_no_curve(self):
        fixed = graph(dense_chain(WIDTHS, batch=32))
        open_ended = graph(feed("x", [None, None]), node("y", "Relu", "x"))
        for model, cause in [(fixed, "the batch is fixed"), (open_ended, "sizes are unknown")]:
            with self.subTest(cause):
                self.audit(self.write("g.json", model), "--gpus", "1", "--batch", "8")
                self.assertIn(cause, self.text("#batch"))
                self.assertEqual(self.texts("#batch svg"), [])

    def test_a_step_without_a_gpu_has_no_cards(self):
        self.audit(TESTDATA / "linear", "--gpus", "0", "--batch", "8", "--budget", "CPU=1GiB")
        self.assertEqual(self.texts("#batch .card text"), ["1.00 GiB  CPU:0"])
