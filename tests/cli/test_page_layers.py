"""The graph and the table of layers in report.html."""

import itertools
import re

from harness import own_graphs
from large_graph import large_graph
from nodes import graph, node
from pages import HOSTILE_NAMES, PageTest, dense_chain, keras_like, shown, traced
from selenium.webdriver import ActionChains, Keys

# For each edge, the boxes that its two ends touch.
EDGES = """
const boxes = [...document.querySelectorAll(".layer")];
const at = ({ x, y }) => boxes.find(({ style: s }) => {
  const [left, top, width, height] = [s.left, s.top, s.width, s.height].map(parseFloat);
  return x > left - 1 && x < left + width + 1 && y > top - 1 && y < top + height + 1;
})?.dataset.path;
return [...document.querySelectorAll(".route")].map((path) =>
  [0, path.getTotalLength()].map((length) => at(path.getPointAtLength(length))).join(" > "));
"""


def resnet_like():
    names = itertools.product(range(4), range(4), range(11))
    return keras_like({f"conv{stage}_block{block}_{i}": 8 for stage, block, i in names})


class LayerGraph(PageTest):
    def show(self, model, *flags):
        self.audit(self.write("g.json", model), "--batch", "4", *flags)

    def edges(self):
        return sorted(self.browser.execute_script(EDGES))

    def tool(self, label):
        self.find(f'.tool[aria-label="{label}"]').click()

    def assert_no_boxes_overlap(self):
        for a, b in itertools.combinations(self.rectangles(".layer, .scope-head, .sent"), 2):
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
            self.assertLess(min(across, down), 1, (a, b))

    def test_edges_follow_the_data_and_not_shared_weights_or_sizes(self):
        nodes = dense_chain({"a": 256, "b": 256}) + [
            node("sum/Add", "Add", "a/MatMul", "b/MatMul"),
            node("tied/MatMul", "MatMul", "sum/Add", "a/read"),
            node("tied/Shape", "Shape", "b/MatMul"),
            node("tied/Reshape", "Reshape", "tied/MatMul", "tied/Shape"),
        ]
        self.show(traced(nodes, {"a": "Dense", "b": "Dense", "sum": "Add", "tied": "Tied"}))
        self.assertEqual(self.edges(), ["a > b", "a > sum", "b > sum", "sum > tied"])
        self.assertEqual(self.box("a").text.split("\n")[:2], ["a", "Dense · 65.5k params"])

    def test_devices_have_their_colours_and_transfers_their_bytes(self):
        devices = {"a": "/job:worker/gpu:0", "b": "/job:worker/gpu:1"}
        nodes = dense_chain({"a": 512, "b": 256}, devices, weights_on="/job:ps/cpu:0")
        nodes.append(node("b/Relu", "Relu", "b/MatMul", device=devices["a"]))
        self.show(graph(nodes))
        self.assertEqual(self.texts(".sent"), ["8.0 KiB"])
        self.assertEqual(len(self.texts(".link.crossing")), 1)
        self.assertIn("512.0 KiB weights from ps CPU:0", self.box("a").text.replace("/0", ""))
        colours = self.browser.execute_script("""
            const of = (all) => [...all].map((e) => getComputedStyle(e).backgroundColor);
            return ['[data-path="a"] .fills i', '[data-path="b"] .fills i', "#layers .controls i"]
              .map((selector) => of(document.querySelectorAll(selector)))""")
        keys = dict(zip(self.texts("#layers .controls li"), colours[2], strict=True))
        first, second = (colour for label, colour in keys.items() if "GPU" in label)
        self.assertNotEqual(first, second)
        self.assertEqual(colours[:2], [[first], [first, second]])

    def test_towers_get_weights_from_the_servers_and_send_gradients_back(self):
        self.audit_towers()
        self.assertIn("8.2 MiB weights from 2 ps CPUs", self.box("tower_1").text)
        self.assertEqual(self.texts(".sent"), ["8.2 MiB gradients"] * 2)
        self.assertIn("tower_1 > average", self.edges())

    def test_pointing_at_a_layer_describes_it(self):
        self.show(keras_like({"a": 256, "b": 32, "c": 8}))
        ActionChains(self.browser).move_to_element(self.box("b")).perform()
        details = dict(zip(self.texts(".details dt"), self.texts(".details dd"), strict=True))
        self.assertEqual(details["Parameters"], "8,192")
        self.assertEqual(details["Work"], "65.5 kFLOP")
        self.assertEqual(details["Output"], "[4, 32]")

    def test_flat_layers_start_in_blocks_that_fit_the_screen(self):
        self.show(resnet_like())
        blocks = [f"conv{stage}_block{block}_*" for stage in range(4) for block in range(4)]
        self.assertEqual(self.boxes(), blocks)
        self.assertEqual(self.edges(), [f"{a} > {b}" for a, b in itertools.pairwise(blocks)])
        frame = self.find(".viewport")
        for side in ("Height", "Width"):
            self.assertLessEqual(*(frame.get_property(of + side) for of in ("scroll", "client")))
        self.assertGreater(self.rectangles(".layer")[0]["height"], 30)
        self.assert_no_boxes_overlap()

    def test_scopes_open_by_mouse_and_by_keyboard(self):
        self.show(resnet_like())
        self.tool("Close all")
        self.box("conv1_*").click()
        self.assertIn("conv0_* > conv1_block0_*", self.edges())
        self.press(Keys.DOWN, Keys.DOWN, Keys.ENTER, Keys.DOWN)
        self.assertEqual(self.focused(), self.box("conv1_block1_0"))
        self.assertEqual(self.text(".details b"), "conv1_block1_0")
        self.assertIn("conv1_block0_* > conv1_block1_0", self.edges())
        self.assert_no_boxes_overlap()
        self.press(Keys.ESCAPE, Keys.ESCAPE)
        self.assertEqual(self.boxes(), [f"conv{stage}_*" for stage in range(4)])
        self.assertEqual(self.focused().get_attribute("aria-expanded"), "false")

    def test_zooming_and_panning(self):
        self.show(resnet_like())
        self.tool("Open a level")
        self.assertEqual(len(self.boxes()), 176)
        height = self.rectangles(".layer")[0]["height"]
        self.tool("Zoom in")
        self.assertAlmostEqual(self.rectangles(".layer")[0]["height"], 1.25 * height, delta=1)
        frame = self.find(".viewport")
        top = frame.get_property("scrollTop")
        ActionChains(self.browser).drag_and_drop_by_offset(frame, 0, -120).perform()
        self.assertAlmostEqual(frame.get_property("scrollTop"), top + 120, delta=2)
        self.assertEqual(len(self.boxes()), 176)
        self.tool("Fit")
        self.assertLessEqual(frame.get_property("scrollHeight"), 640)

    def test_paper_gets_the_whole_graph(self):
        self.show(resnet_like())
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.setEmulatedMedia", {"media": ""})
        self.assertLessEqual(self.rectangles(".stage")[0]["width"], 801)
        self.assertFalse(self.find(".tools").is_displayed())

    def test_thousands_of_layers_stay_a_few_boxes(self):
        self.show(large_graph(30_000), "--gpus", "4", "--soft")
        self.assertLessEqual(len(self.boxes()), 40)
        for _ in range(3):
            self.tool("Open a level")
        self.assertLessEqual(len(self.boxes()), 240)
        (frame,) = self.rectangles(".viewport")
        first = self.rectangles(".layer")[0]
        self.assertTrue(frame["left"] < first["left"] < frame["right"])
        self.assertTrue(frame["top"] < first["top"] < frame["bottom"])
        self.assertIn("too many layers", self.text("#layers"))
        self.assertIn("Not listed: 2,700 layers", self.text("#layers"))

    def test_every_kind_of_model_opens_all_the_way(self):
        for name, path in own_graphs().items():
            with self.subTest(name):
                self.audit(path, "--gpus", "2", "--soft", "--batch", "8")
                for _ in range(6):
                    if self.texts('.layer[aria-expanded="false"]'):
                        self.tool("Open a level")
                self.assertEqual(self.texts('.layer[aria-expanded="false"]'), [])
                self.assertTrue(all(re.fullmatch(r".+ > .+", edge) for edge in self.edges()))
                self.assert_no_boxes_overlap()

    def test_names_stay_text(self):
        types = {f"L{name}": HOSTILE_NAMES[1] for name in HOSTILE_NAMES[:2]} | {"__proto__": "\x1b"}
        self.show(traced(dense_chain(dict.fromkeys(types, 8)), types, name=HOSTILE_NAMES[0]))
        self.assertEqual(self.boxes(), list(types))
        self.assertEqual(self.texts(".sortable td:nth-child(2)"), list(map(shown, types.values())))
        self.assertEqual(self.browser.title, f"Audit of {HOSTILE_NAMES[0]}")
        self.assertEqual(len(self.texts("script, img")), 3)

    def test_the_library_comes_with_its_notice(self):
        self.show(keras_like({"a": 8}))
        (library,) = self.texts("script:not([type])")
        self.assertRegex(library, r"(?s)^\s*/\*.*Chris Pettitt.*Permission is hereby granted")


class LayerTable(PageTest):
    def column(self, title):
        number = self.texts(".sortable th").index(title) + 1
        return self.texts(f".sortable td:nth-child({number})")

    def test_it_needs_no_script(self):
        model = self.write("g.json", keras_like({"a": 1024, "b": 8}))
        self.run_program("audit", model, "--batch", "1024", "--no-replay", "-o", "out")
        self.disable_scripts()
        self.browser.get(self.page.as_uri())
        row = r"a Dense 262,144 1.0 MiB 4.0 MiB 537 MFLOP [\d.]+ us GPU:0"
        self.assertRegex(self.text(".sortable"), row)

    def test_it_sorts_by_value(self):
        self.audit(self.write("g.json", keras_like({"a": 2, "b": 4096, "c": 9})), "--batch", "4")
        for order in ("cba", "abc"):
            self.find(".sortable th:nth-child(4) button").click()
            self.assertEqual(self.column("Layer"), list(order))
        self.find(".sortable th:nth-child(3) button").click()
        self.assertEqual(self.column("Parameters"), ["36,864", "8,192", "512"])

    def test_unknown_is_not_zero(self):
        self.audit(self.write("g.json", keras_like({"a": 8, "b": 8})))
        for title in ("Activations at the peak", "Work", "Time"):
            self.assertEqual(self.column(title), ["?", "?"])
        self.assertEqual(self.texts(".details dd")[2:5], ["unknown"] * 3)
