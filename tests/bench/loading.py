"""Text and JSON graphs: our whole process, beside only the call of protobuf's Python parser."""

import json
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from google.protobuf import json_format, text_format
from support import ROOT, SHARED, medians
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

RUNS = 5
PLAIN_COPIES = 1000


def processor_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds_of(action: Callable[[], Any]) -> float:
    start = processor_seconds()
    action()
    return processor_seconds() - start


def convert(program: str, graph: Path, encoding: str) -> bytes:
    command = [program, "convert", str(graph), "-", "--encoding", encoding]
    return subprocess.run(command, capture_output=True, check=True).stdout


def our_seconds(program: str, graph: Path) -> float:
    """Of the child alone, since starting one costs a process that holds TensorFlow more."""
    start = processor_seconds() - time.process_time()
    subprocess.run([program, "inspect", graph], capture_output=True, check=True)
    return processor_seconds() - time.process_time() - start


def compare(program: str, label: str, graph: Path, message: Any, text: str) -> None:
    """`text` is the same graph as Python can read it."""
    parse = json_format.Parse if text.startswith("{") else text_format.Parse
    pairs = [
        (our_seconds(program, graph), seconds_of(lambda: parse(text, message())))
        for _ in range(RUNS)
    ]
    ours, theirs = (seconds * 1e3 for seconds in medians(pairs))
    size = graph.stat().st_size / 1e6
    print(
        f"  {label:50}{size:6.2f} MB{ours:8.1f}{theirs:8.1f} ms{theirs / ours:6.1f} times as fast"
    )


def message_of(graph: Path) -> Any:
    return (
        SavedModel
        if "saved_model" in graph.name
        else MetaGraphDef
        if ".meta" in graph.name
        else GraphDef
    )


def plain_nodes() -> Iterator[dict[str, Any]]:
    """Copies of the hand-written example."""
    nodes = json.loads((ROOT / "testdata" / "ten_nodes.json").read_text())["node"]
    for copy in range(PLAIN_COPIES):
        for node in json.loads(json.dumps(nodes).replace("loc:@", f"loc:@{copy}/")):
            inputs = [f"{copy}/{name}" for name in node.get("input", [])]
            yield node | {"name": f"{copy}/{node['name']}", "input": inputs}


def bench_loading(program: str) -> None:
    print(
        "\nLoading: processor time of `inspect`, and of Python's text_format or json_format.Parse"
    )
    graphs = [ROOT / "testdata" / "towers.meta.gz", *sorted(SHARED.glob("cases/graphs/*.gz"))]
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "graph")
        for graph in graphs:
            for encoding in ("text", "json"):
                copy.write_bytes(convert(program, graph, encoding))
                label = f"{graph.name.split('.')[0]}, {encoding}"
                compare(program, label, copy, message_of(graph), copy.read_text())
        copy.write_text(json.dumps({"node": list(plain_nodes())}, indent=1))
        standard = convert(program, copy, "json").decode()
        compare(program, "plain JSON; Python reads it made standard", copy, GraphDef, standard)
    for graph in sorted(SHARED.glob("public/*/*.pbtxt")):
        compare(program, graph.parent.name, graph, message_of(graph), graph.read_text())
    for graph in sorted(SHARED.glob("public/tfjs-*/*.json")):
        topology = json.dumps(json.loads(graph.read_text())["modelTopology"])
        compare(program, graph.parent.name, graph, GraphDef, topology)
