"""What XLA cannot compile fails `check`, and its near twin passes."""

import json

from harness import ROOT, CommandTest
from nodes import feed, graph, node

DTYPES = {
    "bool": "DT_BOOL",
    "float32": "DT_FLOAT",
    "int32": "DT_INT32",
    "resource": "DT_RESOURCE",
    "string": "DT_STRING",
}
X = {"x": "float32"}


def function(name, arguments, nodes, *results):
    """Each result is a tensor with its dtype."""
    signature = {
        "name": name,
        "inputArg": [{"name": key, "type": DTYPES[dtype]} for key, dtype in arguments.items()],
        "outputArg": [{"name": f"r{i}", "type": DTYPES[each[1]]} for i, each in enumerate(results)],
    }
    returned = {f"r{i}": each[0] for i, each in enumerate(results)}
    return {"signature": signature, "nodeDef": nodes, "ret": returned}


def call(name, callee, arguments, results=("float32",), marked=True, **more):
    attrs = {"f": callee, "Tin": list(arguments.values()), "Tout": list(results), **more}
    return node(name, "StatefulPartitionedCall", *arguments, _XlaMustCompile=marked, **attrs)


def compiled(nodes, result="x", arguments=None, outside=(), functions=(), **more):
    """A graph that calls these nodes on 'x' and the other arguments."""
    arguments = {**X, **(arguments or {})}
    body = function("f", arguments, nodes, (result, "float32"))
    return graph(
        feed("x", [None, 4]),
        *outside,
        call("call", "f", arguments, **more),
        library={"function": [body, *functions]},
    )


def constant(name, value, dtype="int32"):
    return node(name, "Const", dtype=dtype, value=value)


def unsupported(source="x"):
    return node("bad", "BesselJ0", source, T="float32")


def loop(body, result):
    """Of the counter 'i' and the tensor 'x'."""
    state = {"i": "int32", **X}
    test = [constant("end", 3), node("more", "Less", "i", "end:output:0", T="int32")]
    step = [constant("one", 1), node("next", "AddV2", "i", "one:output:0", T="int32")]
    attrs = {"T": ["int32", "float32"], "cond": "test", "body": "body"}
    return compiled(
        [constant("zero", 0), node("loop", "While", "zero:output:0", "x", **attrs)],
        "loop:output:1",
        functions=[
            function("test", state, test, ("more:z:0", "bool")),
            function("body", state, step + body, ("next:z:0", "int32"), (result, "float32")),
        ],
    )


def cond(nodes, result):
    """Its predicate never takes these nodes."""
    attrs = {"Tcond": "bool", "Tin": ["float32"], "Tout": ["float32"]}
    choice = node("cond", "If", "no:output:0", "x", then_branch="a", else_branch="b", **attrs)
    return compiled(
        [constant("no", False, "bool"), choice],
        "cond:output:0",
        functions=[
            function("a", X, nodes, (result, "float32")),
            function("b", X, [], ("x", "float32")),
        ],
    )


def summed(axis):
    return node("sum", "Sum", "x", axis, T="float32", keep_dims=True)


class XlaRules(CommandTest):
    def check(self, content, *flags):
        flags = flags if "--gpus" in flags else ("--gpus", 1, *flags)
        return self.report(
            "check", self.write("g", content), "--soft", "--fail-on", "never", *flags
        )

    def fails(self, rule, name, content, *flags, saying=""):
        findings = self.check(content, *flags)["findings"]
        (finding,) = (each for each in findings if each["severity"] == "error")
        self.assertEqual(finding["rule"], rule)
        self.assertRegex(finding["nodes"][0], f"(^|/){name}$")
        self.assertIn(saying, finding["message"] + finding["fix"])

    def passes(self, content, *flags):
        findings = self.check(content, *flags)["findings"]
        self.assertEqual([each for each in findings if each["severity"] != "note"], [])

    def test_an_op_without_a_kernel_fails_only_if_it_is_needed(self):
        needed = compiled([unsupported()], "bad:y:0")
        self.fails("xla_unsupported_op", "bad", needed, saying="jit_compile=False")
        self.passes(compiled([unsupported()], "bad:y:0", marked=False))
        self.passes(compiled([unsupported()]))
        self.passes(compiled([constant("c", 1.0, "float32"), unsupported("c:output:0")], "bad:y:0"))
        prints = [constant("text", "a", "string"), node("print", "PrintV2", "text:output:0")]
        self.fails("xla_unsupported_op", "print", compiled(prints), saying="tf.print")
        self.fails("xla_unsupported_op", "bad", cond([unsupported()], "bad:y:0"))

    def test_dtypes_differ_by_device(self):
        attrs = {"T": "int32", "strides": [1, 1, 1, 1], "padding": "SAME"}
        nodes = [
            node("conv", "Conv2D", "image", "image", **attrs),
            node("cast", "Cast", "conv:output:0", SrcT="int32", DstT="float32"),
        ]
        image = feed("image", [1, 1, 1, 1], "int32")
        content = compiled(nodes, "cast:y:0", {"image": "int32"}, [image])
        self.fails("xla_unsupported_op", "conv", content, saying="T=bfloat16|float16")
        self.passes(content, "--gpus", 0)

    def test_a_call_inside_one_that_stays_whole(self):
        inner = function("inner", X, [unsupported()], ("bad:y:0", "float32"))
        content = compiled([call("c", "inner", X)], "c:output:0", functions=[inner], marked=False)
        content["library"]["function"][0]["attr"] = {"_noinline": {"b": True}}
        self.fails("xla_unsupported_op", "bad", content, saying="'call/c'")

    def test_a_call_that_no_step_runs_is_a_warning(self):
        content = compiled([unsupported()], "bad:y:0")
        findings = self.check(content, "--fetch", "x", "--batch", 2)["findings"]
        self.assertEqual([each["severity"] for each in findings], ["warning"])

    def test_a_string_argument(self):
        content = compiled([], "x", {"s": "string"}, [feed("s", [], "string")])
        for gpus in (0, 1):
            self.fails("xla_argument_type", "s", content, "--gpus", gpus)

    def test_a_variable_elsewhere(self):
        def using(dtype, device=""):
            handle = node("v", "VarHandleOp", dtype=dtype, shape=[], device=device)
            return compiled([], "x", {"v": "resource"}, [handle])

        self.fails("xla_variable_device", "v", using("float32", "/cpu:0"), saying="on CPU:0")
        self.fails("xla_variable_device", "v", using("int32"), saying="int64")
        for content, gpus in [(using("int64"), 1), (using("int32"), 0)]:
            rules = [each["rule"] for each in self.check(content, "--gpus", gpus)["findings"]]
            self.assertNotIn("xla_variable_device", rules)

    def test_an_axis_must_be_constant(self):
        self.passes(
            compiled([summed("n")], "sum:output:0", {"n": "int32"}, [feed("n", [], "int32")])
        )
        scan = node("sum", "Cumsum", "x", "i", T="float32")
        self.fails("xla_not_constant", "sum", loop([scan], "sum:out:0"), saying="counter")
        draw = node("draw", "RandomShuffle", "axes:output:0", T="int32")
        content = compiled([constant("axes", [0]), draw, summed("draw:output:0")], "sum:output:0")
        self.fails("xla_not_constant", "sum", content, saying="random value of 'draw'")

    def test_a_loop_variable_keeps_its_shape(self):
        grow = node("grow", "ConcatV2", "x", "x", "one:output:0", T="float32", N=2)
        for flags in [(), ("--batch", 2)]:
            content = loop([grow], "grow:output:0")
            self.fails("xla_control_flow", "grow", content, *flags, saying="[2, 8]")
            self.passes(loop([node("same", "Neg", "x", T="float32")], "same:y:0"), *flags)

    def test_branches_share_a_rank(self):
        self.fails("xla_control_flow", "cond", cond([constant("c", 1.0, "float32")], "c:output:0"))
        self.passes(cond([constant("axis", 1), summed("axis:output:0")], "sum:output:0"))

    def test_a_list_needs_a_greatest_length(self):
        def pushing(limit):
            attrs = {"element_dtype": "float32"}
            shape, empty = "shape:output:0", "list:handle:0"
            nodes = [
                constant("shape", [-1, 4]),
                constant("limit", limit),
                node(
                    "list", "EmptyTensorList", shape, "limit:output:0", shape_type="int32", **attrs
                ),
                node("push", "TensorListPushBack", empty, "x", **attrs),
                node("stack", "TensorListStack", "push:output_handle:0", shape, **attrs),
            ]
            return compiled(nodes, "stack:tensor:0")

        self.fails("xla_control_flow", "list", pushing(-1), saying="maximum_iterations")
        self.passes(pushing(2))

    def test_a_module_runs_on_its_platforms(self):
        def built_for(*platforms, **more):
            attrs = {"version": 9, "module": "m", "Sout": [[2, 4]], "platforms": platforms, **more}
            module = node("m", "XlaCallModule", "x", Tin=["float32"], Tout=["float32"], **attrs)
            return compiled([module], "m:output:0")

        self.fails("xla_module_platform", "m", built_for("CPU"), saying="'cuda'")
        self.fails("xla_module_platform", "m", built_for("CUDA"), "--gpus", 0)
        self.passes(built_for("CPU", "CUDA"))
        self.passes(built_for("TPU", disabled_checks=["platform"]))

    def test_xla_compiles_the_step_without_its_input_pipeline(self):
        plain = graph(feed("x", [2, 4]), unsupported())
        self.passes(plain)
        self.fails("xla_unsupported_op", "bad", plain, "--xla", saying="jit_compile=False")
        elements = {"output_types": ["float32"], "output_shapes": [[2, 4]]}
        fed = graph(
            node("it", "IteratorV2", shared_name="", container="", **elements),
            node("x", "IteratorGetNext", "it", **elements),
            node("y", "Relu", "x"),
        )
        self.passes(fed, "--xla")

    def test_xla_judges_a_step_that_leaves_nodes_out(self):
        nodes = [feed("unused", [2]), feed("x", [None, 4])]
        nodes += [node("v", "VarHandleOp", dtype="float32", shape=[4])]
        nodes += [
            node("read", "ReadVariableOp", "v", dtype="float32"),
            node("y", "Mul", "x", "read"),
        ]
        findings = self.check(graph(nodes), "--xla", "--fetch", "y", "--batch", 2)["findings"]
        self.assertEqual([each["rule"] for each in findings], ["uninitialized_variable"])

    def test_a_catalog_without_xlas_kernels(self):
        catalog = json.loads((ROOT / "schemas/catalogs/tensorflow-2.22.json").read_text())
        del catalog["lists_xla"]
        for op in catalog["ops"].values():
            op.pop("xla_kernels", None)
            op.pop("xla_constants", None)
        content = compiled([unsupported()], "bad:y:0")
        self.fails("xla_unsupported_op", "bad", content, "--catalog", self.write("same", catalog))
        other = self.write("other", {**catalog, "tensorflow": "2.18.0"})
        done = self.run_program("check", "g", "--gpus", 1, "--soft", "--catalog", other)
        self.assertRegex(done.stdout, r"Not checked: [^.]*xla_unsupported_op")
