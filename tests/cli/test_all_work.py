"""All work is in some step, and every byte is counted or keeps the verdict open."""

import json
import re
import subprocess

from harness import PROGRAM, SHARED, TESTDATA, CommandTest
from nodes import feed, graph, node, variable

FLAGS = ["--gpus", "2", "--soft", "--batch", "8"]
MIB = 1 << 20
# These allocate nothing, or stand for a body whose nodes are listed too.
IDLE = re.compile(
    "Const|Identity|IdentityN|Merge|NoOp|Placeholder.*|Read.*|.*Switch|.*Initialized.*|Var.*|"
    "Queue(Close|Size).*|.*Queue(V2)?|.*Table(V2)?|.*Reader(V2)?|.*Iterator.*|_.*|"
    ".*PartitionedCall|.*If|.*While"
)
# Gradients and nodes of a function that nothing reads, and the call of a lowered branch.
DEAD_END = re.compile("(^|/)gradient(s|s_[0-9]+|_tape)/|PartitionedCall/|/(then|else)/_[0-9]+:")


def every_graph():
    patterns = ("*.gz", "*.meta", "*.pb", "*.pbtxt", "events.*")
    for folder in (TESTDATA, *(SHARED / name for name in ("public", "cases/graphs", "faults"))):
        for pattern in patterns:
            yield from (path for path in sorted(folder.rglob(pattern)) if ".json" not in path.name)


def output_of(*arguments):
    """Nothing for a file that is no graph."""
    done = subprocess.run([PROGRAM, *arguments, "--format", "json"], capture_output=True)
    return json.loads(done.stdout) if done.returncode < 2 else None


class EveryGraph(CommandTest):
    def test_each_large_tensor_is_in_a_step_and_each_open_size_has_a_flag(self):
        judged = 0
        for path in every_graph():
            report = output_of("memory", path, *FLAGS, "--budget", "1PiB")
            if report is None or not report["steps"]:
                continue
            judged += 1
            with self.subTest(str(path)):
                self.check_verdict(report)
                self.check_coverage(path, report)
        self.assertGreaterEqual(judged, 18)

    def check_verdict(self, report):
        devices = [device for step in report["steps"] for device in step["devices"]]
        is_open = any(device["upper_bound_bytes"] is None for device in devices)
        self.assertEqual(is_open, any(device["unbounded_tensors"] for device in devices))
        if is_open:
            self.assertEqual(report["verdict"], "unknown")
            causes = report["unknowns"]
            self.assertTrue(any(each["flag"] or "not agree" in each["cause"] for each in causes))
        names = [step["name"] for step in report["steps"]]
        self.assertEqual(len(names), len(set(names)))

    def check_coverage(self, path, report):
        fetches = [f"--fetch={name}" for step in report["steps"] for name in step["fetches"]]
        run = {
            each["name"] for each in output_of("shapes", path, "--batch", "8", *fetches)["tensors"]
        }
        ops = {each["name"]: each["op"] for each in output_of("place", path, *FLAGS)["nodes"]}
        left_out = [
            each["name"]
            for each in output_of("shapes", path, "--batch", "8")["tensors"]
            if each["name"] not in run
            and (each["bytes"] or 0) > 256
            and not DEAD_END.search(each["name"])
            and not IDLE.fullmatch(ops.get(each["name"].rpartition(":")[0], "NoOp"))
        ]
        self.assertEqual(left_out, [])


class Kernels(CommandTest):
    def scratch(self, *nodes):
        flags = [self.write("g.json", graph(*nodes)), "--gpus", 1, "--soft", "--fetch", "y"]
        return self.report("memory", *flags)["devices"][-1]["activations"]["scratch"]

    def test_scratch_space_on_a_gpu(self):
        """The figures are those of TensorFlow's GPU build."""
        x, elements = feed("x", [128, 2048]), 128 * 2048
        for k, each in ((10, 0), (100, 20), (2048, 12)):
            top = [node("k", "Const", value=k), node("y", "TopKV2", "x", "k")]
            self.assertEqual(self.scratch(x, top), each * elements)
        self.assertEqual(self.scratch(x, node("y", "Softmax", "x")), 8 * elements)
        self.assertEqual(
            self.scratch(x, node("y", "SoftmaxCrossEntropyWithLogits", "x", "x")), 4 * elements
        )
        image = [feed("x", [2, 8, 8, 4]), feed("w", [3, 3, 4, 4])]
        for stride, padded in ((1, 0), (2, 2 * 9 * 9 * 4)):
            y = node("y", "Conv2D", "x", "w", strides=[1, stride, stride, 1], padding="SAME")
            self.assertEqual(self.scratch(image, y), 4 * (3 * 3 * 4 * 4 + padded))

    def test_a_fused_op_costs_what_its_parts_do(self):
        def seconds(op, *more, **attrs):
            inputs = [feed("x", [8, 16, 16, 16, 32]), feed("w", [3, 3, 3, 32, 32]), feed("b", [32])]
            y = node(
                "y", op, "x", "w", *more, T="float32", strides=[1] * 5, padding="SAME", **attrs
            )
            path = self.write("g.json", graph(inputs, y))
            return self.report("simulate", path, "--gpus", 0, "--fetch", "y")["step_seconds"]

        self.assertEqual(
            seconds("_FusedConv3D", "b", num_args=1, fused_ops=["BiasAdd"]), seconds("Conv3D")
        )

    def test_a_custom_op_has_no_known_cost(self):
        custom = [feed("x", [4]), node("y", "MyAttention", "x")]
        for readers, flags in (([], []), ([node("z", "Neg", "y")], ["--assume", "y=4"])):
            path = self.write("g.json", graph(custom, readers))
            self.assertIsNone(self.report("simulate", path, "--gpus", 0, *flags)["step_seconds"])

    def test_an_opaque_call_has_no_known_cost_or_size(self):
        call = node("y", "XlaCallModule", "x", version=5, module="", Sout=[[4]], Tout=["float32"])
        call["attr"] |= {"Tin": ["float32"], "_output_shapes": [[4]]}
        flags = [self.write("g.json", graph(feed("x", [4]), call)), "--gpus", 0]
        self.assertIsNone(self.report("simulate", *flags)["step_seconds"])
        report = self.report("memory", *flags, "--budget", "1GiB", status=1)
        self.assertEqual([each["flag"] for each in report["unknowns"]], ["--size y=BYTES"])
        (device,) = self.report("memory", *flags, "--size", "y=1MiB")["devices"]
        self.assertEqual(device["activation_peak_bytes"], MIB + 16)


class Captures(CommandTest):
    def test_a_captured_iterator_is_of_unknown_size(self):
        read = node("x", "IteratorGetNext", "it", output_types=["float32"], output_shapes=[[4]])
        path = self.write("g.json", graph(feed("it", [], "resource"), read, variable("v", [1])))
        report = self.report("memory", path, "--gpus", 0, "--budget", "1GiB", status=1)
        self.assertEqual([each["flag"] for each in report["unknowns"]], ["--size it=BYTES"])

    def test_the_file_keeps_its_placeholder(self):
        write = node("set", "AssignVariableOp", "handle", "x", dtype="float32")
        path = self.write("g.json", graph(feed("handle", [], "resource"), feed("x", [5]), write))
        (found,) = self.report("variables", path, "--gpus", 1)["variables"]
        self.assertEqual((found["name"], found["shape"]), ("handle", [5]))
        self.run_program("place", path, "--gpus", 1, "-o", "placed.pbtxt")
        self.assertNotIn("VarHandleOp", (self.folder / "placed.pbtxt").read_text())
        self.assertEqual(self.report("place", path, "--gpus", 1)["nodes"][0]["op"], "Placeholder")
