"""A diff's report.html."""

from harness import TOWERS
from nodes import graph
from pages import HOSTILE_NAMES, PageTest, dense_chain, keras_like, no_ops

ON_A_T4 = ["--gpu", "t4", "--batch", "8"]


class Diff(PageTest):
    def test_it_opens_with_what_a_reviewer_asks(self):
        old = self.write("old.json", keras_like({"stem": 256, "gone": 256, "head": 8}))
        new = self.write("new.json", keras_like({"stem": 256, "wide": 4096, "head": 8}))
        self.open("diff", old, new, *ON_A_T4, status=1)
        figures = self.figures()
        first = ["Verdict", "Headroom", "Parameters", "Layers added / removed"]
        self.assertEqual(self.texts("#verdict dt")[:4], first)
        self.assertEqual(figures["Verdict"], ["fits", "no change"])
        self.assertRegex(figures["Headroom"][1], r"^-[\d.]+ MiB, from 13.\d+ GiB")
        self.assertEqual(figures["Parameters"], ["1,146,880", "+1,013,760, from 133,120"])
        self.assertEqual(figures["Layers added / removed"], ["1 / 1", "1 changed"])
        self.assertEqual(self.find(".panel").get_attribute("id"), "layers")
        self.assertIn("1 layer removed\ngone (Dense, 65,536 parameters)", self.text("#layers"))
        self.assertEqual(self.texts(".layer:has(.is-added) b"), ["wide"])
        self.assertEqual(self.texts(".layer:has(.is-changed) b"), ["head"])

    def test_a_layer_that_moved_is_marked(self):
        def side(name, device):
            devices = {"a": "/gpu:0", "b": device}
            return self.write(name, graph(dense_chain({"a": 256, "b": 256}, devices)))

        sides = side("old.json", "/gpu:0"), side("new.json", "/gpu:1")
        self.open("diff", *sides, "--gpus", "2", "--batch", "8", status=1)
        self.assertEqual(self.texts(".layer:has(.is-moved) b"), ["b"])
        self.assertEqual(self.texts(".sent"), ["8.0 KiB"])
        self.box("b").click()
        self.assertIn("on GPU:1", self.text(".details"))

    def test_a_new_model_has_no_old_side(self):
        self.open("diff", "/dev/null", self.write("m.json", keras_like({"a": 8, "b": 8})), *ON_A_T4)
        self.assertEqual(self.text("h1"), "New model m.json")
        self.assertEqual(self.text("#verdict.good h2"), "A new model.")
        self.assertEqual(self.figures()["Parameters"], ["2,112"])
        self.assertEqual(self.figures()["Layers"], ["2"])
        self.assertEqual(self.boxes(), ["a", "b"])
        self.assertEqual(self.texts(".fate, .finding, .bars .before"), [])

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
        self.assertEqual(len(self.texts("script, img")), 3)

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
        self.assertEqual(self.texts(".layer"), [])
        self.assertIn("no more to explain", self.text("#answer"))
