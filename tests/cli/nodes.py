"""Small graphs, as hand-written JSON."""

HOST = "/job:localhost/replica:0/task:0/device:"


def node(name, op, *inputs, device="", near=None, **attrs):
    if near:
        attrs["_class"] = [f"loc:@{near}"]
    return {"name": name, "op": op, "input": list(inputs), "device": device, "attr": attrs}


def feed(name, shape, dtype="float32", **more):
    return node(name, "Placeholder", dtype=dtype, shape=shape, **more)


def variable(name, shape, dtype="float32", **more):
    return node(name, "VariableV2", dtype=dtype, shape=shape, **more)


def initializer(name, shape):
    return [feed(f"{name}/start", shape), node(f"{name}/Assign", "Assign", name, f"{name}/start")]


def summary(name, value, **more):
    return [
        node(f"{name}/tag", "Const", value=name),
        node(name, "HistogramSummary", f"{name}/tag", value, **more),
    ]


def graph(*nodes, **fields):
    flat = [each for item in nodes for each in (item if isinstance(item, list) else [item])]
    return {"node": flat, **fields}


def layers(*names, width=8, devices=("",)):
    """A chain of dense layers, which are dealt to the devices, and a saver."""
    nodes, last = [feed("x", [None, width])], "x"
    for index, name in enumerate(names):
        device = devices[index % len(devices)]
        nodes += [
            variable(f"{name}/kernel", [width, width], device=device),
            *initializer(f"{name}/kernel", [width, width]),
            node(f"{name}/MatMul", "MatMul", last, f"{name}/kernel", device=device),
            node(f"{name}/Relu", "Relu", f"{name}/MatMul", device=device),
        ]
        last = f"{name}/Relu"
    return nodes + [node("out", "Softmax", last)] + saver({f"{n}/kernel": None for n in names})


def saver(keys, slices=None):
    """As tf.train.Saver numbers it: in the order of the keys, by default the variables' names."""
    pairs = sorted((key or name, name) for name, key in keys.items())
    nodes = [
        node("save/file", "Const", value="model"),
        node("save/keys", "Const", value=[key for key, _ in pairs]),
        node("save/slices", "Const", value=slices or [""] * len(pairs)),
        node("save/RestoreV2", "RestoreV2", "save/file", "save/keys", "save/slices"),
    ]
    nodes[-1]["attr"]["dtypes"] = ["float32"] * len(pairs)
    for index, (_, name) in enumerate(pairs):
        nodes.append(node(f"save/Assign_{index}", "Assign", name, f"save/RestoreV2:{index}"))
    return nodes
