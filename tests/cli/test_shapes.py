import json

from harness import TESTDATA, TOWERS, CommandTest


def tensors(report):
    return {tensor["name"]: [tensor["dtype"], tensor["shape"]] for tensor in report["tensors"]}


def one_op(op, *shapes, **attrs):
    """A graph whose node `result` takes a placeholder of each shape."""
    inputs = [
        {"name": f"in{i}", "op": "Placeholder", "attr": {"dtype": "float32", "shape": shape}}
        for i, shape in enumerate(shapes)
    ]
    names = [node["name"] for node in inputs]
    return {"node": [*inputs, {"name": "result", "op": op, "input": names, "attr": attrs}]}


class Shapes(CommandTest):
    def test_shapes_equal_those_of_a_real_run(self):
        for graph in ("op_sampler", "retired_ops"):
            expected = json.loads((TESTDATA / f"{graph}.shapes.json").read_text())
            inferred = tensors(self.report("shapes", TESTDATA / f"{graph}.pb.gz", "--batch", "6"))
            # That run did not feed it.
            expected.pop("PlaceholderWithDefault:0", None)
            wrong = {n: (inferred[n], real) for n, real in expected.items() if inferred[n] != real}
            self.assertEqual(wrong, {}, graph)

    def test_without_the_batch_no_size_is_made_up(self):
        expected = json.loads((TESTDATA / "op_sampler.shapes.json").read_text())
        inferred = tensors(self.report("shapes", TESTDATA / "op_sampler.pb.gz"))
        self.assertEqual(inferred["images:0"], ["float32", [None, 11, 9, 4]])
        for name, (_, shape) in expected.items():
            for size, real in zip(inferred[name][1] or shape, shape, strict=True):
                self.assertIn(size, (None, real), name)

    def test_fetch_narrows_the_list(self):
        listed = tensors(self.report("shapes", TOWERS, "--batch", "4", "--fetch", "tower_0/conv1"))
        self.assertEqual(len(listed), 4)
        self.assertEqual(listed["tower_0/conv1:0"], ["float32", [4, 32, 32, 32]])

    def test_an_input_can_be_named_by_its_signature_key(self):
        report = self.report("shapes", TESTDATA / "linear", "--input", "features=7x3")
        self.assertEqual(tensors(report)["y:0"], ["float32", [7, 1]])

    def test_a_mismatch_is_a_finding(self):
        arguments = ["shapes", TOWERS, "--batch", "4", "--input", "tower_0/labels=5"]
        self.assertIn("differ: [4, 10] and [5]", self.run_program(*arguments, status=1).stdout)

    def test_ops_that_one_cpu_cannot_run(self):
        group = {"group_size": 4, "group_key": 1, "instance_key": 1, "shape": [2, 3]}
        states = [[4, 6, 5], [4, 6, 5]]
        cases = [
            (one_op("CollectiveGather", [2, 3], **group), [8, 3]),
            (one_op("CudnnRNN", [7, 6, 3], *states, [900], direction="bidirectional"), [7, 6, 10]),
            (one_op("DepthToSpace", [1, 8, 3, 5], block_size=2, data_format="NCHW"), [1, 2, 6, 10]),
        ]
        for graph, shape in cases:
            report = self.report("shapes", self.write("graph.json", graph))
            self.assertEqual(tensors(report)["result:0"][1], shape)

    def test_a_mismatch_quotes_the_shapes(self):
        cases = {
            "[2, 3] and [4, 5]": one_op("Einsum", [2, 3], [4, 5], equation="ij,jk->ik"),
            "[3, 3] and [4, 1]": one_op("MatrixSolve", [3, 3], [4, 1]),
            "[2, 3] and [?, 4]": one_op("EnsureShape", [2, 3], shape=[None, 4]),
            "[2, 3] is not square": one_op("Cholesky", [2, 3]),
        }
        for saying, graph in cases.items():
            done = self.run_program("shapes", self.write("graph.json", graph), status=1)
            self.assertIn(saying, done.stdout)
