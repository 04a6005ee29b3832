"""Neither the device that holds the most nor the one closest to its capacity is left out."""

from harness import CommandTest
from nodes import feed, graph, node, variable

MIB = 1 << 18  # Of floats.


class Fullest(CommandTest):
    def memory(self, nodes, jobs):
        model, cluster = self.write("g.json", graph(nodes)), self.write("c.json", {"jobs": jobs})
        return self.run_program(
            "memory", model, "--cluster", cluster, "--budget", "ps=100MiB"
        ).stdout

    def test_both_peaks_are_explained(self):
        nodes = [
            feed("x", [20, MIB], device="/job:ps"),
            node("small", "Relu", "x", device="/job:ps"),
            node("large", "AddN", "small", "small", device="/job:worker/gpu:0"),
            variable("w", [500, MIB], device="/job:worker/gpu:0"),
        ]
        text = self.memory(nodes, {"ps": {"tasks": 1}, "worker": {"tasks": 1, "gpus": 1}})
        self.assertRegex(text, r"(?s)Needed on worker\S* GPU:0.*GPU:0 peaks at.*CPU:0 peaks at")

    def test_a_long_table_keeps_the_closest(self):
        nodes = [variable(f"w{i}", [500, MIB], device=f"/job:worker/task:{i}") for i in range(20)]
        nodes.append(variable("table", [99, MIB], device="/job:ps"))
        text = self.memory(nodes, {"ps": {"tasks": 1}, "worker": {"tasks": 20}})
        self.assertRegex(text, r"\n  ps\S* CPU:0 +99.0 MiB")
        self.assertIn("and 9 more", text)
