"""A training graph of any size, whose names are long, unique and partly random."""

import hashlib
import json

NODES_IN_A_LAYER = 10


def layer(index, source):
    tag = hashlib.sha256(str(index).encode()).hexdigest()
    scope = f"tower_{index % 4}/encoder/stage_{index // 100}/residual_block_{index}_{tag[:12]}"

    def node(name, op, *inputs, **attributes):
        own = hashlib.sha256(f"{scope}{name}".encode()).hexdigest()[:16]
        whole = f"{scope}/feed_forward_projection/{name}_{own}"
        device = "/cpu:0" if op == "VariableV2" else f"/gpu:{index % 4}"
        nodes.append(
            {"name": whole, "op": op, "input": inputs, "device": device, "attr": attributes}
        )
        return whole

    nodes = []
    weights = node("weights", "VariableV2", dtype="float32", shape=[8, 8])
    read = node("read", "Identity", weights, _class=[f"loc:@{weights}"])
    result = node("matmul", "MatMul", source, read)
    for step in range(NODES_IN_A_LAYER - 4):
        result = node(f"activation_{step}", "Relu", result)
    node("update", "AssignSub", weights, result)
    return nodes, result


def large_graph(node_count):
    """As JSON. It needs --soft and --gpus 4."""
    source = "input"
    nodes = [{"name": source, "op": "Placeholder", "attr": {"dtype": "float32", "shape": [8, 8]}}]
    for index in range(node_count // NODES_IN_A_LAYER):
        added, source = layer(index, source)
        nodes += added
    return json.dumps({"node": nodes})
