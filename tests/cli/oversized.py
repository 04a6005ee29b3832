"""Small inputs that ask for far too much, as hand-written JSON."""

from nodes import feed, graph, node, variable

FLOAT = {"T": "float32"}
ONE_FLOAT = {"Tin": ["float32"], "Tout": ["float32"]}
LOWERED = {"_lower_using_switch_merge": True}


def function(name, *body, attrs=(), result="x", dtype="DT_FLOAT", **marks):
    signature = {
        "name": name,
        "inputArg": [{"name": "x", "type": "DT_FLOAT"}],
        "outputArg": [{"name": "y", "type": dtype}],
        "attr": [{"name": key, "type": kind} for key, kind in attrs],
    }
    return {"signature": signature, "nodeDef": list(body), "ret": {"y": result}, "attr": marks}


def call(name, callee):
    return node(name, "PartitionedCall", "x", f=callee, **ONE_FLOAT)


def call_by_op(name, callee):
    return node(name, callee, "x")


def choice(name, callee):
    sides = {"then_branch": callee, "else_branch": callee}
    return node(name, "If", "x", "x", Tcond="float32", **sides, **ONE_FLOAT, **LOWERED)


def loop(name, callee):
    return node(name, "While", "x", T=["float32"], cond="test", body=callee, **LOWERED)


def with_library(functions, caller=call):
    test = function("test", node("t", "IsFinite", "x", **FLOAT), result="t:y:0", dtype="DT_BOOL")
    return graph(feed("x", [2]), caller("top", "f0"), library={"function": [test, *functions]})


def nested(depth, width=1, caller=call, leaf=(), stem="c", **marks):
    """Each function calls the next `width` times. The last one is `leaf`."""
    functions = [
        function(f"f{level}", *(caller(f"{stem}{i}", f"f{level + 1}") for i in range(width)))
        for level in range(depth - 1)
    ]
    functions.append(function(f"f{depth - 1}", *leaf))
    functions[0]["attr"] = marks
    return with_library(functions, caller)


def recursive(depth, width):
    """The cycle closes only after a tree that is too large to make."""
    return nested(depth, width, leaf=[call("again", "f0")])


def doubling_attribute(depth):
    """Each function hands the next an attribute that holds its own twice."""
    twice = {"func": {"name": "test", "attr": dict.fromkeys("pq", {"placeholder": "a"})}}
    functions = [
        function(
            f"f{level}",
            call("c", {"func": {"name": f"f{level + 1}", "attr": {"a": twice}}}),
            attrs=[("a", "func")],
        )
        for level in range(depth)
    ]
    return with_library([*functions, function(f"f{depth}")])


def varying_attribute(depth):
    """Each function calls the next with two values, so that no two calls share a body."""

    def marked(name, level):
        value = {"func": {"name": name, "attr": {"a": {"placeholder": "a"}}}}
        return call(name, {"func": {"name": f"f{level}", "attr": {"a": value}}})

    functions = [
        function(f"f{level}", marked("p", level + 1), marked("q", level + 1), attrs=[("a", "func")])
        for level in range(depth)
    ]
    return with_library([*functions, function(f"f{depth}")])


def long_lists(readers):
    """One input names all the outputs of a node that claims millions."""
    body = [node("parts", "Unpack", "x", num=4_000_000, **FLOAT)]
    body += [node(f"sum{i}", "AddN", "parts:output", N=1, **FLOAT) for i in range(readers)]
    return nested(1, leaf=body)


def chain(length, variables=0):
    """A step that can be cloned, over variables with a million rows."""
    nodes, last = [feed("x", [None], "int32")], "rows0"
    for i in range(max(variables, 1)):
        nodes += [variable(f"v{i}", [1_000_000, 2]), node(f"rows{i}", "Gather", f"v{i}", "x")]
    for i in range(length):
        nodes.append(node(f"n{i}", "Relu", last))
        last = f"n{i}"
    return graph(*nodes)


def many_lookups(count):
    lookups = [node(f"rows{i}", "Gather", "v", "x") for i in range(count)]
    return graph(feed("x", [None], "int32"), variable("v", [1_000_000, 2]), lookups)


def wide_sum(inputs):
    return graph(feed("x", [None, 2]), node("sum", "AddN", *["x"] * inputs))


def nested_selector(depth):
    selector = {"name": "x"}
    for _ in range(depth):
        selector = {"not": selector}
    return {"scopes": [{"match": selector, "device": "/cpu:0"}]}


def nested_frames(depth):
    nodes = [
        node(f"e{i}", "Enter", f"e{i - 1}" if i else "x", frame_name=f"f{i}") for i in range(depth)
    ]
    return graph(feed("x", [2]), nodes)
