"""How many shapes are known in whole models: our own, and published ones beside the project.

To print the figures for each published file, or else for ours:
    python3 tests/cli/test_public_shapes.py
"""

import collections
import json
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import PROGRAM, own_graphs, published_graphs

# These note the batch that they were built with.
BATCH = collections.defaultdict(lambda: 64, {"input_pipeline": 8, "word-lm-lstm-train": 128})
# What the files leave open. Each also gets --batch.
INPUTS = {
    "a3c-pong-ps-worker": [
        *(f"{net}/Placeholder=Bx42x42x1" for net in ("global", "local")),
        *("ac=Bx6", "adv=B", "r=B"),
    ],
    "frozen-lstm": ["keep_prob="],
    "half-plus-two-gpu": ["tf_example=B"],
    "input_pipeline": ["IteratorGetNext=Bx20"],
    "kws-ds-cnn": ["wav_data="],
    "mnist-producer17": ["input/x-input=Bx784", "input/y-input=Bx10", "dropout/Placeholder="],
    "session-bundle-tf012": ["tf_example=B"],
    "social-bot-text-savedmodel": ["dropout_keep_prob="],
    "word-lm-lstm-train": ["Input/Input=Bx80", "Labels/Labels=Bx80"],
}
# A shape that is left open counts as depending on data if it comes from one of these ops through
# other open shapes, or through the sizes of those.
DATA_DEPENDENT = {
    *("Where", "Unique", "DynamicPartition", "ListDiff", "ParseExample", "ParseExampleV2"),
    "RestoreV2",
}


def run(*arguments):
    command = [PROGRAM, *map(str, arguments), "--tensorflow", "2.14", "--format", "json"]
    return json.loads(subprocess.run(command, capture_output=True, text=True).stdout)


def read_nodes(path):
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder) / "graph.json"
        run("convert", path, target, "--drop-unknown")
        graph = json.loads(target.read_text())
    graph = graph.get("metaGraphs", [graph])[0]
    return graph.get("graphDef", graph)["node"]


def is_known(shape):
    return shape is not None and None not in shape


def data_dependent(nodes, shapes):
    readers = collections.defaultdict(list)
    outputs = collections.defaultdict(list)
    for node in nodes:
        for source in node.get("input", []):
            readers[source.split(":")[0]].append(node["name"])
    for name, shape in shapes.items():
        outputs[name.rpartition(":")[0]].append((name, shape))
    found, seen = set(), set()
    pending = [node["name"] for node in nodes if node["op"] in DATA_DEPENDENT]
    while pending:
        name = pending.pop()
        if name in seen:
            continue
        seen.add(name)
        found.update(tensor for tensor, shape in outputs[name] if not is_known(shape))
        if any(not is_known(shape) or sum(shape) <= 8 for _, shape in outputs[name]):
            pending += readers[name]
    return found


def contradictions(nodes, shapes):
    for node in nodes:
        noted = node.get("attr", {}).get("_output_shapes", {}).get("list", {}).get("shape", [])
        for slot, note in enumerate(noted):
            ours = shapes.get(f"{node['name']}:{slot}")
            if note.get("unknownRank") or ours is None:
                continue
            sizes = [int(dim.get("size", 0)) for dim in note.get("dim", [])]
            if len(sizes) != len(ours) or any(
                a not in (None, b) and b >= 0 for a, b in zip(ours, sizes, strict=True)
            ):
                yield f"{node['name']}:{slot} ({node['op']}) is {ours}, noted as {sizes}"


def survey(graphs, *flags):
    """Yields each file's name, its known, data-dependent and all tensors, and its faults."""
    for name, path in graphs.items():
        inputs = [word for spec in INPUTS.get(name, []) for word in ("--input", spec)]
        report = run("shapes", path, "--batch", BATCH[name], *inputs, *flags)
        shapes = {tensor["name"]: tensor["shape"] for tensor in report["tensors"]}
        nodes = read_nodes(path)
        faults = [e["message"] for e in report["errors"] if e["code"] == "shape_mismatch"]
        faults += contradictions(nodes, shapes)
        known = sum(map(is_known, shapes.values()))
        yield name, known, len(data_dependent(nodes, shapes)), len(shapes), faults


class PublicShapes(unittest.TestCase):
    def assert_known(self, graphs, share):
        results = survey(graphs, "--ignore-output-shapes")
        _, known, dependent, tensors, faults = zip(*results, strict=True)
        self.assertEqual([fault for each in faults for fault in each], [])
        self.assertGreaterEqual(sum(known) / (sum(tensors) - sum(dependent)), share)

    def test_nearly_all_are_known_without_help_and_none_contradicts_the_file(self):
        for name, path in own_graphs().items():
            with self.subTest(name):
                # A TensorFlow 2 checkpoint also restores a string, inside a function.
                self.assert_known(
                    {name: path}, 0.99 if name in ("control_flow", "keras_lstm") else 1
                )
        if published := published_graphs():
            self.assert_known(published, 0.97)


if __name__ == "__main__":
    for flags in ([], ["--ignore-output-shapes"]):
        print(f"{' '.join(flags):30}{'known':>8}{'data':>8}{'all':>8}")
        results = list(survey(published_graphs() or own_graphs(), *flags))
        for name, known, dependent, tensors, faults in results:
            print(f"{name:30}{known:8}{dependent:8}{tensors:8}", len(faults) or "", *faults[:2])
        known, dependent, tensors = (sum(row[i] for row in results) for i in (1, 2, 3))
        print(f"{'all':30}{known:8}{dependent:8}{tensors:8}  {known / (tensors - dependent):.2%}\n")
