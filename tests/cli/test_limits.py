"""Each input here would take minutes, or all memory, if it were not refused beforehand."""

import oversized as big
from harness import CommandTest
from nodes import feed, graph, node

NODES, EDGES, TEXT = "limit of 10,000,000 nodes", "limit of 50,000,000 edges", "names and attrib"
DEVICES = "more than the limit of 1,000,000 devices"
SMALL = graph(feed("x", [2]))


def clones(count, **more):
    return {"deployment": {"num_clones": count, **more}}


def shards(count):
    return {"partition": [{"match": {"op": "VariableV2"}, "shards": count}]}


def refusals():
    """For each: a graph, a plan, further flags, and what the message says."""
    waits = [node("wait", "NoOp", *["^x"] * 20_000)]
    far = graph(feed("x", [2], device="/job:worker/task:2000000000"))
    vast = '{"jobs": {"a": {"tasks": 1000000, "replicas": 1000000, "gpus": 1000000}}}'
    config = '{"cluster": {"worker": ["a:1", "b:1"]}}'
    setter = {"scopes": [{"replica_setter": {"ps_tasks": 2_000_000_000}}]}
    return {
        "calls": (big.nested(40, 2), {}, [], NODES),
        "calls past 64 bits": (big.nested(400, 9), {}, [], "'top': inlining the functions"),
        "functions as ops": (big.nested(40, 2, big.call_by_op), {}, [], NODES),
        "branches": (big.nested(40, 1, big.choice), {}, [], "would add more than the limit"),
        "loops": (big.nested(40, 2, big.loop), {}, [], "would add more than the limit"),
        "edges": (big.nested(14, 2, leaf=waits), {}, [], EDGES),
        "names": (big.nested(14, 2, stem="n" * 10_000), {}, [], TEXT),
        "depth": (big.nested(501), {}, [], "nest deeper than the limit of 500"),
        "recursion": (big.recursive(40, 2), {}, [], "recursive, and cannot be inlined: f0 -> f1"),
        "doubling attribute": (big.doubling_attribute(60), {}, [], "unfold past the limit"),
        "varying attribute": (big.varying_attribute(60), {}, [], "unfold past the limit"),
        "lists": (big.long_lists(1000), {}, [], "unfold past the limit"),
        "--gpus": (SMALL, {}, ["--gpus", "2000000000"], "give 0 to"),
        "cluster": (SMALL, {}, ["--cluster", vast], DEVICES),
        "TF_CONFIG": (SMALL, {}, ["--cluster", config, "--gpus", "999999"], DEVICES),
        "task of a graph": (far, {}, [], "up to '/job:worker/task:2000000000': the cluster has"),
        "GPU of a plan": (SMALL, {"scopes": [{"device": "/gpu:2147483647"}]}, [], DEVICES),
        "ps_tasks": (SMALL, setter, [], "from 0 to 1000000"),
        "num_clones": (SMALL, clones(1025), [], "from 1 to 1024"),
        "clones": (big.chain(10_000), clones(1024), [], "1,024 clones of 10,00"),
        "edges of clones": (big.wide_sum(60_000), clones(1024), [], EDGES),
        "mirrors": (big.chain(1, 3000), clones(1024, variables="mirrored"), [], NODES),
        "shards": (SMALL, shards(100_001), [], "from 1 to 100000"),
        "shards of many": (big.chain(1, 200), shards(100_000), [], NODES),
        "shards' readers": (big.many_lookups(200), shards(100_000), [], "100,000 shards of 'v'"),
        "selector": (SMALL, big.nested_selector(500), [], "nest"),
        "frames": (big.nested_frames(101), {}, [], "loops nest over 100 deep"),
        "While": (big.nested(101, 1, big.loop), {}, [], "loops nest over 100 deep"),
    }


class Limits(CommandTest):
    def inputs(self, model, plan):
        return [self.write("graph.json", model), "--plan", self.write("plan.json", plan)]

    def test_what_passes_a_limit_is_refused(self):
        for name, (model, plan, flags, saying) in refusals().items():
            with self.subTest(name):
                self.assert_refused("memory", *self.inputs(model, plan), *flags, saying=saying)

    def test_what_reaches_a_limit_is_not(self):
        setters = [{"replica_setter": {"ps_tasks": 1_000_000, "worker_device": ""}}] * 10_000
        cases = {
            "depth": (big.nested(500), {}),
            "frames": (big.nested_frames(100), {}),
            "While": (big.nested(100, 1, big.loop), {}),
            "selector": (SMALL, big.nested_selector(150)),
            "clones": (big.chain(1), clones(1024)),
            "shards": (big.chain(1), shards(2000)),
            "setters": (SMALL, {"scopes": setters}),
        }
        for name, (model, plan) in cases.items():
            with self.subTest(name):
                self.report("memory", *self.inputs(model, plan), "--gpus", "1", "--soft")

    def test_depth_counts_through_functions_that_were_met_before(self):
        model = big.nested(501)
        model["node"].insert(1, big.call("shallow", "f250"))
        self.assert_refused("place", *self.inputs(model, {}), saying="'top': its calls nest deeper")

    def test_a_call_that_is_placed_whole_stays_closed_past_a_limit(self):
        def unknown_nodes(depth):
            model = big.nested(depth, 2, _noinline={"b": True})
            report = self.report("memory", *self.inputs(model, {}), "--gpus", "0")
            return {each["node"] for each in report["unknowns"]}

        self.assertEqual(unknown_nodes(3), set())
        self.assertEqual(unknown_nodes(40), {"top"})

    def test_a_far_device_is_a_finding_on_a_cluster_that_is_given(self):
        model = graph(feed("x", [2], device="/task:2147483647/gpu:2147483647"))
        report = self.report("place", *self.inputs(model, {}), "--gpus", "1", status=1)
        self.assertEqual([error["code"] for error in report["errors"]], ["no_such_device"])
