import json

from harness import TESTDATA, TOWERS, CommandTest


def tensors(report):
    return {tensor["name"]: [tensor["dtype"], tensor["shape"]] for tensor in report["tensors"]}


class Shapes(CommandTest):
    def test_shapes_equal_those_of_a_real_run(self):
        expected = json.loads((TESTDATA / "op_sampler.shapes.json").read_text())
        inferred = tensors(self.report("shapes", TESTDATA / "op_sampler.pb.gz", "--batch", "6"))
        self.assertEqual({name: inferred[name] for name in expected}, expected)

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
