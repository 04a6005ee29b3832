"""What the allocator and XLA need beyond the peak, the verdict on that, and the remedies."""

from harness import TESTDATA, CommandTest
from nodes import feed, graph, node, variable

MIB = 1 << 20
BRANCHES = (TESTDATA / "branches.meta.gz", "--gpus", 1, "--fetch", "train")


def gpu_of(report):
    return next(each for each in report["steps"][0]["devices"] if "GPU:0" in each["device"])


def limit(size):
    return ("--budget", f"GPU={size}", "--reserve", 0)


def chain(*ops):
    """Element-wise ops on 1 MiB for each example, all of whose results the last node reads."""
    names = [f"n{index}" for index in range(len(ops))]
    nodes = [
        node(name, op, source) for name, op, source in zip(names, ops, ["x", *names], strict=False)
    ]
    return graph(feed("x", [None, 512, 512]), nodes, node("out", "AddN", *names, N=len(ops)))


class Allocator(CommandTest):
    def test_the_parts_add_up(self):
        gpu = gpu_of(self.report("memory", *BRANCHES, "--batch", 64))
        self.assertGreater(gpu["overhead"]["fragmentation"], 0)
        self.assertEqual(
            gpu["needed_bytes"], gpu["upper_bound_bytes"] + sum(gpu["overhead"].values())
        )
        text = self.run_program("memory", *BRANCHES, "--batch", 64).stdout
        self.assertRegex(text, r"Needed on GPU:0: tensors .* fragmentation ")

    def test_the_verdict_is_open_between_the_peak_and_what_is_needed(self):
        flags = (*BRANCHES, "--batch", 64)
        gpu = gpu_of(self.report("memory", *flags))
        for size, verdict in [
            (gpu["needed_bytes"], "fits"),
            (gpu["needed_bytes"] - 1, "unknown"),
            (gpu["peak_bytes"], "unknown"),
            (gpu["peak_bytes"] - 1, "does_not_fit"),
        ]:
            report = self.report("memory", *flags, *limit(size), status=int(verdict != "fits"))
            self.assertEqual(report["verdict"], verdict)
            if verdict == "unknown":
                self.assertEqual(report["errors"][0]["cause"], "fragmentation")

    def test_holes_that_fit_nothing_are_counted(self):
        # Each tensor is a little larger than the one before, whose hole it cannot use.
        nodes, last = [feed("x", [None, 1000]), node("more", "Const", value=[[0, 0], [0, 8]])], "x"
        for index in range(6):
            nodes.append(node(f"pad{index}", "Pad", last, "more"))
            last = f"pad{index}"
        path = self.write("g.json", graph(nodes))
        gpu = gpu_of(self.report("memory", path, "--gpus", 1, "--batch", 1_000_000))
        self.assertGreater(gpu["overhead"]["fragmentation"], 4_000_000_000)

    def test_a_host_needs_its_peak(self):
        report = self.report(
            "memory", self.write("g.json", chain("Exp")), "--gpus", 0, "--batch", 8
        )
        self.assertEqual(report["devices"][0]["needed_bytes"], 16 * MIB)

    def test_a_smaller_batch_never_needs_more(self):
        needs = [
            gpu_of(self.report("memory", *BRANCHES, "--batch", batch))["needed_bytes"]
            for batch in [*range(1, 20), *range(90, 130)]
        ]
        self.assertEqual(needs, sorted(needs))

    def test_the_largest_batch_is_the_last_that_surely_fits(self):
        largest = self.report("memory", *BRANCHES, *limit("2GiB"), "--max-batch")["max_batch"]
        self.report("memory", *BRANCHES, *limit("2GiB"), "--batch", largest)
        self.report("memory", *BRANCHES, *limit("2GiB"), "--batch", largest + 1, status=1)


class Xla(CommandTest):
    def setUp(self):
        super().setUp()
        self.flags = (self.write("g.json", chain("Exp", "Tanh", "Sin")), "--gpus", 1, "--batch", 64)

    def test_a_fused_chain_stores_only_its_result(self):
        plain, compiled = (gpu_of(self.report("memory", *self.flags, *f)) for f in ((), ("--xla",)))
        self.assertEqual((plain["peak_bytes"], plain["compiled"]), (256 * MIB, False))
        self.assertEqual(compiled["peak_bytes"], 128 * MIB)

    def test_a_fused_chain_is_one_pass_over_memory(self):
        plain, compiled = (self.report("simulate", *self.flags, *f) for f in ((), ("--xla",)))
        self.assertEqual([each["devices"][0]["kernels"] for each in (plain, compiled)], [4, 1])
        # Ten tensors moved become two.
        busy = [each["devices"][0]["busy_seconds"] for each in (plain, compiled)]
        self.assertAlmostEqual(busy[1] / busy[0], 0.2, delta=0.01)

    def test_a_node_that_cannot_be_compiled_is_named(self):
        def codes(op):
            flags = (self.write("g.json", chain("Exp", op, "Sin")), *self.flags[1:], "--xla")
            return {each["code"]: each for each in self.report("memory", *flags)["warnings"]}

        self.assertNotIn("not_compiled", codes("Tanh"))
        self.assertEqual(codes("Dawsn")["not_compiled"]["nodes"], ["n1"])

    def test_a_loop_is_compiled_though_most_of_it_reads_no_input(self):
        def counter(name, op, *inputs, **attrs):
            return node(name, op, *inputs, T="int32", **attrs)

        frame = {"frame_name": "loop"}
        nodes = [
            feed("x", [None, 1024]),
            node("zero", "Const", value=0, dtype="int32"),
            counter("i/enter", "Enter", "zero", **frame),
            counter("i", "Merge", "i/enter", "i/next", N=2),
            node("ten", "Const", "^i", value=10, dtype="int32"),
            counter("less", "Less", "i", "ten"),
            node("goes_on", "LoopCond", "less"),
            counter("i/switch", "Switch", "i", "goes_on"),
            counter("i/body", "Identity", "i/switch:1"),
            node("one", "Const", "^i/body", value=1, dtype="int32"),
            counter("i/add", "AddV2", "i/body", "one"),
            counter("i/next", "NextIteration", "i/add"),
            node("y/enter", "Enter", "x", **frame),
            node("y", "Merge", "y/enter", "y/next", N=2, T="float32"),
            node("y/switch", "Switch", "y", "goes_on"),
            node("y/tanh", "Tanh", "y/switch:1"),
            node("y/next", "NextIteration", "y/tanh"),
            node("y/exit", "Exit", "y/switch"),
            node("out", "Relu", "y/exit"),
        ]
        flags = (self.write("g.json", graph(nodes)), *self.flags[1:], "--fetch", "out", "--xla")
        report = self.report("memory", *flags)
        self.assertNotIn("not_compiled", [each["code"] for each in report["warnings"]])

    def test_its_leeway_is_no_part_of_an_upper_bound(self):
        gpu = gpu_of(self.report("memory", *BRANCHES, "--batch", 256, "--xla"))
        self.assertLess(gpu["upper_bound_bytes"], 1.05 * gpu["peak_bytes"])
        self.assertGreater(gpu["overhead"]["xla"], 0.2 * gpu["peak_bytes"])

    def test_a_step_that_xla_may_shrink_is_not_said_not_to_fit(self):
        flags = (*BRANCHES, "--batch", 256, "--xla")
        peak = gpu_of(self.report("memory", *flags))["peak_bytes"]
        report = self.report("memory", *flags, *limit(peak - MIB), status=1)
        self.assertEqual(report["verdict"], "unknown")
        self.assertEqual(report["errors"][0]["cause"], "recomputation")
        self.assertIn("XLA may compute tensors again", report["errors"][0]["message"])
        report = self.report("memory", *flags, *limit(peak // 50), status=1)
        self.assertEqual(report["verdict"], "does_not_fit")


class Remedies(CommandTest):
    def remedies(self, *flags):
        ranked = self.report("memory", *flags, status=1)["remedies"]
        saved = [each["saved_bytes"] for each in ranked]
        self.assertEqual(saved, sorted(saved, reverse=True))
        return {each["kind"]: each for each in ranked}

    def test_there_are_none_if_it_fits(self):
        report = self.report("memory", *BRANCHES, "--batch", 8, "--gpu", "t4")
        self.assertEqual(report["remedies"], [])

    def test_each_gives_what_it_promises(self):
        flags = (*BRANCHES, *limit("4GiB"))
        before = gpu_of(self.report("memory", *BRANCHES, "--batch", 256))["needed_bytes"]
        found = self.remedies(*flags, "--batch", 256)
        after = gpu_of(self.report("memory", *flags, "--batch", found["batch"]["batch"]))
        self.assertEqual(found["batch"]["saved_bytes"], before - after["needed_bytes"])
        self.assertEqual(found["gpus"]["verdict"], "fits")
        gpus = ("--gpus", found["gpus"]["gpus"], "--method", "layers")
        self.report("optimize", BRANCHES[0], *flags[3:], *gpus, "--batch", 256)

    def test_xla_is_offered_if_it_saves(self):
        flags = (
            self.write("g.json", chain("Exp", "Tanh", "Sin", "Cos")),
            "--gpus",
            1,
            "--batch",
            512,
        )
        found = self.remedies(*flags, *limit("2GiB"))
        compiled = gpu_of(self.report("memory", *flags, *limit("2GiB"), "--xla"))
        self.assertEqual(found["xla_on"]["needed_bytes"], compiled["needed_bytes"])
        self.assertNotIn("xla_off", self.remedies(*flags, *limit("512MiB"), "--xla"))

    def test_what_is_cheap_to_compute_again_is_named(self):
        nodes, last = [feed("x", [None, 512]), variable("w", [512, 512])], "x"
        for layer in range(4):
            nodes += [
                node(f"dense{layer}", "MatMul", last, "w"),
                node(f"exp{layer}", "Exp", f"dense{layer}"),
            ]
            last = f"exp{layer}"
        for layer in reversed(range(4)):
            nodes += [
                node(f"gradients/a{layer}", "MatMul", last, "w"),
                node(f"gradients/b{layer}", "Mul", f"gradients/a{layer}", f"exp{layer}"),
                node(f"gradients/c{layer}", "Mul", f"gradients/b{layer}", f"dense{layer}"),
            ]
            last = f"gradients/c{layer}"
        nodes += [
            node("gradients/w", "MatMul", "x", last, transpose_a=True),
            node("train", "AssignSub", "w", "gradients/w"),
        ]
        flags = (self.write("g.json", graph(nodes)), "--gpus", 1, "--batch", 1 << 19)
        found = self.remedies(*flags, *limit("9GiB"))["recompute"]
        self.assertEqual(
            [each["name"] for each in found["tensors"]], ["exp0:0", "exp1:0", "exp2:0"]
        )
        self.assertAlmostEqual(found["saved_bytes"] / (1 << 30), 3, delta=1.1)
        text = self.run_program("memory", *flags, *limit("9GiB"), status=1).stdout
        self.assertIn("recompute 3 tensors", text)
