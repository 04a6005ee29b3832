"""The map of name scopes in report.html."""

from nodes import feed, graph, node, variable
from pages import PageTest, dense_chain, no_ops
from selenium.webdriver import Keys


class Map(PageTest):
    def largest(self):
        areas = [each["width"] * each["height"] for each in self.rectangles(".tile")]
        return self.texts(".tile b")[areas.index(max(areas))]

    def test_area_follows_memory_time_or_nodes(self):
        nodes = [
            feed("slow/x", [1024, 1024]),
            node("slow/MatMul", "MatMul", "slow/x", "slow/x"),
            variable("heavy/a", [4096, 4096]),
            variable("heavy/b", [4096, 4096]),
            no_ops(*(f"many/n{i}" for i in range(9)))["node"],
        ]
        self.audit(self.write("g.json", graph(*nodes)), "--gpus", "0", "--fetch", "slow/MatMul")
        self.assertEqual(self.largest(), "heavy")
        self.assertIn("128.0 MiB", self.tile("heavy").text)
        self.size_map_by("Time")
        self.assertEqual(self.texts(".tile b"), ["slow/MatMul"])
        self.assertRegex(self.text("#map .readout"), r"MatMul, CPU:0, [\d.]+ ms")
        self.size_map_by("Nodes")
        self.assertEqual(self.largest(), "many")

    def test_call_wrappers_are_folded_away(self):
        names = [f"StatefulPartitionedCall/{scope}/n{i}" for scope in ("ab", "cd") for i in (1, 2)]
        self.audit(self.write("g.json", no_ops(*names, "gradient_tape/ab/n3")))
        self.assertEqual(self.texts(".tile b"), ["ab", "cd"])
        self.tile("ab").click()
        self.assertEqual(self.texts(".tile b"), ["n1", "n2", "n3"])
        self.tile("n2").click()
        self.assertEqual(self.text("#answer .node"), "StatefulPartitionedCall/ab/n2")

    def test_flat_layers_are_gathered_by_their_names(self):
        widths = {f"stage{stage}_conv{i}": 256 for stage in range(3) for i in range(20)}
        self.audit(self.write("g.json", graph(dense_chain(widths))), "--gpus", "0", "--batch", "1")
        self.assertEqual(sorted(self.texts(".tile b"))[:3], [f"stage{i}_*" for i in range(3)])

    def test_drilling_down_by_mouse(self):
        self.audit_towers()
        self.size_map_by("Nodes")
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
