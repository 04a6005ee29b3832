"""What the tests of report.html share: a browser, and small models."""

import json
import shlex
import subprocess

from browser import load, start_browser
from harness import ON_TWO_BY_TWO, PROGRAM, TOWERS, CommandTest
from nodes import feed, graph, node, variable
from selenium.webdriver import ActionChains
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


def traced(nodes, types, name="net", xla=False):
    """As the Python package writes a graph. `types` has that of each layer."""
    owned = [each["name"] for each in nodes if each["op"] == "VariableV2"]
    note = {
        "version": 1,
        "name": name,
        "step": "predict",
        "tensorflow": "2.22.0",
        "xla": xla,
        "gpus": 1,
        "jobs": {},
        "layers": [{"name": layer, "type": kind} for layer, kind in types.items()],
        "variables": [
            {"node": each, "layer": each.rpartition("/")[0], "trainable": True} for each in owned
        ],
        "warnings": [],
    }
    return graph(node("_graphplace", "NoOp", _graphplace=json.dumps(note)), nodes)


def dense_chain(widths, devices=None, weights_on=None, batch=None):
    """`widths` has each layer's outputs. The input `x` has 256."""
    nodes, last, width = [feed("x", [batch, 256])], "x", 256
    for name, outputs in widths.items():
        device = (devices or {}).get(name, "")
        nodes += [
            variable(f"{name}/kernel", [width, outputs], device=weights_on or device),
            node(f"{name}/read", "Identity", f"{name}/kernel", near=f"{name}/kernel"),
            node(f"{name}/MatMul", "MatMul", last, f"{name}/read", device=device),
        ]
        last, width = f"{name}/MatMul", outputs
    return nodes


def keras_like(widths, **options):
    return traced(dense_chain(widths), dict.fromkeys(widths, "Dense"), **options)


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

    def box(self, path):
        return self.find(f'.stage [data-path="{path}"]')

    def boxes(self):
        """The labels of the graph's closed boxes."""
        return self.texts(".layer b")

    def rectangles(self, selector):
        script = """return [...document.querySelectorAll(arguments[0])]
            .map((e) => e.getBoundingClientRect().toJSON())"""
        return self.browser.execute_script(script, selector)

    def figures(self):
        """The lines of each figure in the head, by its label."""
        parts = self.browser.find_elements(By.CSS_SELECTOR, "#facts > div, #verdict dl > div")
        return {label: rest for label, *rest in (part.text.split("\n") for part in parts)}

    def size_map_by(self, measure):
        Select(self.find("#map .picker:last-child select")).select_by_visible_text(measure)

    def disable_scripts(self):
        disable = "Emulation.setScriptExecutionDisabled"
        self.browser.execute_cdp_cmd(disable, {"value": True})
        self.addCleanup(self.browser.execute_cdp_cmd, disable, {"value": False})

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
