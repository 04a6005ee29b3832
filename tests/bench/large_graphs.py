"""Graphs, plans and clusters of any size, each extreme in one way."""

import gzip
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from support import ROOT, SHARED

Arguments = list[str]
NODES_IN_A_LAYER = 100


def varint(value: int) -> bytes:
    digits = []
    while value > 0x7F:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*digits, value])


def field(number: int, payload: bytes) -> bytes:
    """One length-delimited field of protobuf's wire format."""
    return bytes([number << 3 | 2]) + varint(len(payload)) + payload


def attribute(name: str, value: bytes) -> bytes:
    return field(5, field(1, name.encode()) + field(2, value))


FLOAT32 = b"\x30\x01"
FLOAT = attribute("T", FLOAT32)
SQUARE = attribute("dtype", FLOAT32) + attribute("shape", field(7, field(2, b"\x08\x08") * 2))


def node(name: str, op: str, inputs: Iterable[str], attributes: bytes) -> bytes:
    edges = b"".join(field(3, source.encode()) for source in inputs)
    return field(1, field(1, name.encode()) + field(2, op.encode()) + edges + attributes)


def write(path: Path, nodes: Iterable[bytes]) -> Arguments:
    producer = field(4, b"\x08\x7f")
    path.write_bytes(b"".join([*nodes, producer]))
    return [str(path)]


def tiled(path: Path, nodes: int) -> Arguments:
    """Copies of a training graph, under the scopes copy_0, copy_1 and so on."""
    from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef

    source = SHARED / "cases" / "graphs" / "transformer.meta.gz"
    if not source.exists():
        source = ROOT / "testdata" / "towers.meta.gz"
    original = gzip.decompress(source.read_bytes())

    def under(scope: str) -> bytes:
        graph = MetaGraphDef.FromString(original).graph_def
        for each in graph.node:
            each.name = scope + each.name
            each.input[:] = [f"^{scope}{i[1:]}" if i[0] == "^" else scope + i for i in each.input]
            if "_class" in each.attr:
                targets = each.attr["_class"].list.s
                targets[:] = [t.replace(b"loc:@", b"loc:@" + scope.encode()) for t in targets]
        return bytes(graph.SerializeToString())

    # A copy differs only in its digits from another whose number is as long.
    patterns = {digits: under(f"copy_{'#' * digits}/") for digits in range(1, 6)}
    copies = round(nodes / len(MetaGraphDef.FromString(original).graph_def.node))
    with path.open("wb") as out:
        for number in map(str, range(copies)):
            blank = f"copy_{'#' * len(number)}/"
            out.write(patterns[len(number)].replace(blank.encode(), f"copy_{number}/".encode()))
    return [str(path), "--gpus", "2", "--batch", "8"]


def links(count: int, attributes: bytes = FLOAT) -> Iterator[bytes]:
    yield node("link_0", "Placeholder", [], SQUARE)
    for i in range(1, count):
        yield node(f"link_{i}", "Relu", [f"link_{i - 1}"], attributes)


def chain(path: Path, nodes: int) -> Arguments:
    return [*write(path, links(nodes)), "--gpus", "2"]


def one_group(path: Path, nodes: int) -> Arguments:
    beside_the_first = attribute("_class", field(1, field(2, b"loc:@link_0")))
    return [*write(path, links(nodes, FLOAT + beside_the_first)), "--gpus", "2"]


def many_inputs(path: Path, nodes: int) -> Arguments:
    """One sum takes every tenth node."""
    terms = [f"link_{i}" for i in range(0, nodes, 10)]
    count = attribute("N", b"\x18" + varint(len(terms)))
    total = node("total", "AddN", terms, FLOAT + count)
    return [*write(path, [*links(nodes), total]), "--gpus", "2"]


def layers(count: int) -> Iterator[bytes]:
    last = "input"
    yield node(last, "Placeholder", [], SQUARE)
    for layer in range(count):
        scope = f"model/layer_{layer}"
        yield node(f"{scope}/weights", "VariableV2", [], SQUARE)
        yield node(f"{scope}/product", "MatMul", [last, f"{scope}/weights"], FLOAT)
        last = f"{scope}/product"
        for i in range(NODES_IN_A_LAYER - 2):
            yield node(f"{scope}/relu_{i}", "Relu", [last], FLOAT)
            last = f"{scope}/relu_{i}"


def with_json(path: Path, flag: str, value: object) -> Arguments:
    file = path.with_suffix(f".{flag}.json")
    file.write_text(json.dumps(value))
    return [f"--{flag}", str(file)]


def many_scopes(path: Path, nodes: int) -> Arguments:
    """A scope of the plan for each layer, half of them by glob."""
    count = nodes // NODES_IN_A_LAYER
    scopes = [
        {
            "match": {"scope": f"model/layer_{i}"} if i % 2 else {"name": f"*/layer_{i}/*"},
            "device": f"/gpu:{i % 4}",
        }
        for i in range(count)
    ]
    plan = with_json(path, "plan", {"scopes": scopes})
    return [*write(path, layers(count)), *plan, "--gpus", "4"]


def many_devices(path: Path, nodes: int) -> Arguments:
    """A device for each layer. Half are parameter servers, and all are used."""
    count = nodes // NODES_IN_A_LAYER
    servers, workers = count // 2, count // 10
    jobs = {"ps": {"tasks": servers}, "worker": {"tasks": workers, "gpus": 4, "gpu_memory": "8GiB"}}
    units = ["cpu:0", "gpu:0", "gpu:1", "gpu:2", "gpu:3"]
    turns = [f"/job:worker/task:{task}/{unit}" for task in range(workers) for unit in units]
    scopes = [{"round_robin": turns}, {"replica_setter": {"worker_device": ""}}]
    return [
        *write(path, layers(count)),
        *with_json(path, "cluster", {"jobs": jobs}),
        *with_json(path, "plan", {"scopes": scopes}),
    ]


def many_rules(path: Path, nodes: int) -> Arguments:
    """A rule of `check` for each layer, each with two values."""
    count = nodes // NODES_IN_A_LAYER
    scopes = [[f"model/layer_{i}", f"model/layer_{i}/product"] for i in range(count)]
    rules = [
        {"id": f"r{i}", "match": {"scope": each}, "on": "/gpu:0"} for i, each in enumerate(scopes)
    ]
    return [
        *write(path, layers(count)),
        *with_json(path, "rules", {"require": rules}),
        "--gpus",
        "1",
    ]


def many_signatures(path: Path, nodes: int) -> Arguments:
    """A SavedModel with a layer of its own behind each signature."""

    def tensor(number: int, name: str) -> bytes:
        return field(number, field(1, b"x") + field(2, field(1, f"{name}:0".encode())))

    graph, signatures = [], []
    for i in range(nodes // NODES_IN_A_LAYER):
        last = f"head_{i}/product"
        graph += [
            node(f"input_{i}", "Placeholder", [], SQUARE),
            node(f"head_{i}/weights", "VariableV2", [], SQUARE),
            node(last, "MatMul", [f"input_{i}", f"head_{i}/weights"], FLOAT),
        ]
        for j in range(NODES_IN_A_LAYER - 3):
            graph.append(node(f"head_{i}/relu_{j}", "Relu", [last], FLOAT))
            last = f"head_{i}/relu_{j}"
        signature = tensor(1, f"input_{i}") + tensor(2, last)
        signatures.append(field(5, field(1, f"head_{i}".encode()) + field(2, signature)))
    meta_graph = field(1, field(4, b"serve")) + field(2, b"".join(graph) + field(4, b"\x08\x7f"))
    path.write_bytes(b"\x08\x01" + field(2, meta_graph + b"".join(signatures)))
    return [str(path), "--gpus", "1"]


# Each writes its files for about that many nodes, and gives the arguments that use them.
KINDS: dict[str, Callable[[Path, int], Arguments]] = {
    "tiled training graph": tiled,
    "one chain": chain,
    "one colocation group": one_group,
    "100,000 inputs": many_inputs,
    "10,000 scopes": many_scopes,
    "10,000 devices": many_devices,
    "10,000 rules": many_rules,
    "10,000 signatures": many_signatures,
}
