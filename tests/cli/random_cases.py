"""Random graphs, each with a cluster and a plan that suit it, as hand-written JSON."""

import random

from nodes import feed, node

WIDTH = 4
FLOAT = {"T": "float32"}
LOWERED = {"_lower_using_switch_merge": True}


class Case:
    """Every tensor that is handed on is a float32 [batch, WIDTH], so any op can read any other."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.cluster = self.random_cluster()
        self.nodes, self.functions, self.updates = [], [], []
        self.callable = []  # The functions from one such tensor to another.
        self.variable_bytes = 0
        self.tensors = [self.append(feed("x", [None, WIDTH]))]
        parts = [self.unary, self.binary, self.reference_layer, self.resource_layer, self.reshape]
        parts += [self.summary, self.branch, self.loop, self.call, self.functional_flow]
        self.reference_layer()
        for _ in range(self.dice.randint(3, 14)):
            self.dice.choice(parts)()
        self.append(node("out", "AddN", *self.tensors, N=len(self.tensors), **FLOAT))
        self.append(node("train", "NoOp", "^out", *(f"^{name}" for name in self.updates)))
        self.dice.shuffle(self.nodes)
        self.graph = self.in_a_container()
        self.plan = self.random_plan()

    def chance(self, share):
        return self.dice.random() < share

    def random_cluster(self):
        gpus = self.dice.randint(1, 3)
        if self.chance(0.4):
            return {"jobs": {"localhost": {"gpus": gpus, "cpus": self.dice.randint(1, 2)}}}
        jobs = {"ps": {}, "worker": {"gpus": gpus}}
        for job in jobs.values():
            job["tasks"] = self.dice.randint(1, 3)
        return {"jobs": jobs, **({"local": "/job:worker/task:0"} if self.chance(0.5) else {})}

    def device(self):
        """Some fields of a device that exists."""
        name, job = self.dice.choice(list(self.cluster["jobs"].items()))
        task = self.dice.choice(
            ["", f"/job:{name}", f"/job:{name}/task:{self.dice.randrange(job.get('tasks', 1))}"]
        )
        units = ["", "/cpu:0", *(f"/device:GPU:{index}" for index in range(job.get("gpus", 0)))]
        return task + self.dice.choice(units)

    def append(self, entry):
        self.nodes.append(entry)
        return entry["name"]

    def add(self, op, *inputs, **attrs):
        name = f"{self.dice.choice(['a', 'b', 'a/c'])}/{op}_{len(self.nodes)}"
        device = self.device() if self.chance(0.25) and not attrs.get("near") else ""
        return self.append(node(name, op, *inputs, device=device, **attrs))

    def tensor(self):
        return self.dice.choice(self.tensors)

    def constant(self, value, *waits):
        return self.add("Const", *waits, value=value)

    def unary(self):
        waits = [f"^{self.tensor()}"] if self.chance(0.3) else []
        near = self.tensor() if self.chance(0.4) else None
        op = self.dice.choice(["Relu", "Tanh", "Softmax", "Identity", "ZerosLike"])
        self.tensors.append(self.add(op, self.tensor(), *waits, near=near))

    def binary(self):
        op = self.dice.choice(["AddV2", "Mul", "Maximum"])
        self.tensors.append(self.add(op, self.tensor(), self.tensor()))

    def reshape(self):
        self.tensors.append(self.add("Reshape", self.tensor(), self.add("Shape", self.tensor())))

    def summary(self):
        """It has no GPU kernel."""
        self.updates.append(self.add("HistogramSummary", self.constant("tag"), self.tensor()))

    def layer(self, kind, assign, read, update):
        shape = {"dtype": "float32", "shape": [WIDTH, WIDTH]}
        weights = self.add(kind, **shape)
        self.variable_bytes += 4 * WIDTH * WIDTH
        self.add(assign, weights, self.constant(shape), near=weights)
        source = self.tensor()
        self.tensors.append(self.add("MatMul", source, self.add(read, weights, near=weights)))
        step = node(f"gradients/{weights}", "MatMul", source, self.tensors[-1], transpose_a=True)
        self.updates.append(
            self.add(update, weights, self.constant(0.5), self.append(step), near=weights)
        )

    def reference_layer(self):
        self.layer("VariableV2", "Assign", "Identity", "ApplyGradientDescent")

    def resource_layer(self):
        self.layer(
            "VarHandleOp", "AssignVariableOp", "ReadVariableOp", "ResourceApplyGradientDescent"
        )

    def choice(self):
        if self.chance(0.5):
            return self.constant(self.chance(0.5))
        return self.append(feed(f"choice_{len(self.nodes)}", [], "bool"))

    def branch(self):
        switch = self.add("Switch", self.tensor(), self.choice())
        sides = [self.add("Neg", switch), self.add("Exp", f"{switch}:1")]
        self.tensors.append(self.add("Merge", *sides))

    def loop(self):
        frame = f"loop_{len(self.nodes)}"
        starts = {"int32": self.constant(0), "float32": self.tensor()}
        merges = {}
        for dtype, start in starts.items():
            enter = self.add("Enter", start, frame_name=frame, T=dtype)
            merges[dtype] = self.add("Merge", enter, f"{frame}/next_{dtype}", T=dtype, N=2)
        limit = self.constant(self.dice.randint(0, 5), f"^{merges['int32']}")
        more = self.add("LoopCond", self.add("Less", merges["int32"], limit, T="int32"))
        for dtype, merge in merges.items():
            switch = self.add("Switch", merge, more, T=dtype)
            value = self.add("Identity", f"{switch}:1", T=dtype)
            other = self.constant(1, f"^{value}") if dtype == "int32" else value
            turned = self.add("AddV2", value, other, T=dtype)
            self.append(node(f"{frame}/next_{dtype}", "NextIteration", turned, T=dtype))
            result = self.add("Exit", switch, T=dtype)
        self.tensors.append(result)

    def define(self, arguments, body, results, **attrs):
        """`arguments` maps names to types, and `results` tensors."""
        name = f"function_{len(self.functions)}"
        outputs = {f"result_{index}": each for index, each in enumerate(results.items())}
        signature = {
            "name": name,
            "inputArg": [{"name": key, "type": dtype} for key, dtype in arguments.items()],
            "outputArg": [{"name": key, "type": dtype} for key, (_, dtype) in outputs.items()],
        }
        returned = {key: tensor for key, (tensor, _) in outputs.items()}
        self.functions.append(
            {"signature": signature, "nodeDef": body, "ret": returned, "attr": attrs}
        )
        return name

    def calling(self):
        return {"f": self.function(), "Tin": ["float32"], "Tout": ["float32"]}

    def function(self):
        if self.callable and self.chance(0.5):
            return self.dice.choice(self.callable)
        device = self.device() if self.chance(0.4) else ""
        body = [
            node("first", "Tanh", "x", device=device, **FLOAT),
            node("second", "Neg", "first:y:0", near=self.chance(0.3) and "first", **FLOAT),
        ]
        result = "second:y:0"
        if self.chance(0.3):
            body.append(node("inner", "PartitionedCall", result, **self.calling()))
            result = "inner:output:0"
        attrs = {"_noinline": {"b": True}} if self.chance(0.15) else {}
        self.callable.append(self.define({"x": "DT_FLOAT"}, body, {result: "DT_FLOAT"}, **attrs))
        return self.callable[-1]

    def call(self):
        self.tensors.append(self.add("PartitionedCall", self.tensor(), **self.calling()))

    def functional_flow(self):
        lowered = LOWERED if self.chance(0.8) else {}
        types = {"Tin": ["float32"], "Tout": ["float32"], **lowered}
        kind = self.dice.choice(["If", "Case", "While"])
        if kind == "If":
            sides = {"then_branch": self.function(), "else_branch": self.function()}
            result = self.add("If", self.choice(), self.tensor(), Tcond="bool", **sides, **types)
        elif kind == "Case":
            sides = [self.function() for _ in range(3)]
            result = self.add("Case", self.constant(1), self.tensor(), branches=sides, **types)
        else:
            result = self.add("Identity", f"{self.functional_loop(lowered)}:1", **FLOAT)
        self.tensors.append(result)

    def functional_loop(self, lowered):
        state = {"i": "DT_INT32", "x": "DT_FLOAT"}
        two = node("two", "Const", dtype="int32", value=2)
        more = node("more", "Less", "i", "two:output:0", T="int32")
        body = [
            two,
            node("next", "AddV2", "i", "two:output:0", T="int32"),
            node("work", "PartitionedCall", "x", **self.calling()),
        ]
        functions = {
            "cond": self.define(state, [two, more], {"more:z:0": "DT_BOOL"}),
            "body": self.define(state, body, {"next:z:0": "DT_INT32", "work:output:0": "DT_FLOAT"}),
        }
        inputs = self.constant(-2), self.tensor()
        return self.add("While", *inputs, T=["int32", "float32"], **functions, **lowered)

    def in_a_container(self):
        graph = {"node": self.nodes, "library": {"function": self.functions}}
        graph["versions"] = {"producer": 1000}
        collections = {"train_op": {"nodeList": {"value": ["train"]}}}
        meta = {"graphDef": graph, "collectionDef": collections}
        saved = {"savedModelSchemaVersion": "1", "metaGraphs": [meta]}
        return self.dice.choice([graph, meta, saved])

    def selector(self):
        return self.dice.choice(
            [
                {"scope": self.dice.choice(["a", "b", "a/c", "gradients"])},
                {"op": self.dice.choice(["MatMul", "Var*", "*Call", "Const"])},
                {"name": f"*{self.dice.randrange(10)}"},
                {"upstream_of": {"name": self.tensor()}},
                {"not": {"scope": "a"}},
            ]
        )

    def random_plan(self):
        servers = self.cluster["jobs"].get("ps", {}).get("tasks", 0)
        actions = [
            {"device": self.device()},
            {"device": None},
            {"override": self.device()},
            {"round_robin": [self.device(), self.device()]},
            {"least_loaded": {"devices": [self.device(), self.device()]}},
            {"variable_chooser": {"ps_tasks": servers}},
            {"replica_setter": {"strategy": self.dice.choice(["greedy", "round_robin"])}},
        ]
        chosen = self.dice.sample(actions, self.dice.randint(0, 3))
        plan = {"scopes": [{"match": self.selector(), **action} for action in chosen]}
        for key in ("clear_devices", "clear_colocation"):
            if self.chance(0.2):
                plan[key] = self.selector()
        if self.chance(0.2):
            plan["colocate"] = [{"match": {"op": "Relu"}, "with": "x"}]
        if self.chance(0.25):
            plan["partition"] = [{"match": {"op": "Var*"}, "shards": self.dice.randint(2, 3)}]
        if self.chance(0.25):
            plan["deployment"] = {"num_clones": 2, "num_ps_tasks": servers}
        return plan
