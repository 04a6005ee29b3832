"""The plan's `deployment`: devices, reports and refusals. tests/tensorflow trains the results."""

from harness import MODELS, CommandTest
from nodes import feed, graph, layers, node, summary, variable


def training(*more, device=""):
    """Two layers, with the gradients of the second."""
    return graph(
        feed("x", [None, 8]),
        variable("small", [8, 8]),
        variable("large", [8, 512]),
        variable("large/Momentum", [8, 512]),
        variable("third", [8, 8]),
        node("rate", "Const", value=0.1, dtype="float32"),
        node("first", "MatMul", "x", "small", device=device),
        node("hidden", "MatMul", "first", "third"),
        node("out", "MatMul", "hidden", "large"),
        node("gradients/out_grad/MatMul", "MatMul", "hidden", "out", transpose_a=True),
        node(
            "train",
            "ApplyMomentum",
            *("large", "large/Momentum", "rate", "gradients/out_grad/MatMul", "rate"),
        ),
        *more,
    )


class Deployment(CommandTest):
    def flags(self, model, plan=None, **deployment):
        plan = {"deployment": deployment, **(plan or {})}
        return [self.write("g.json", model), "--plan", self.write("plan.json", plan)]

    def requests(self, model, plan=None, **deployment):
        report = self.report("place", *self.flags(model, plan, **deployment))
        return {each["name"]: each["requested"] for each in report["nodes"]}

    def assert_requests(self, found, expected):
        self.assertEqual({name: found.get(name) for name in expected}, expected)

    def test_devices_without_parameter_servers(self):
        model = training(summary("seen", "out", device="/gpu:0"))
        cpu = "/device:CPU:0"
        self.assert_requests(
            self.requests(model, num_clones=2),
            {"clone_0/out": "/device:GPU:0", "clone_1/out": "/device:GPU:1"}
            | dict.fromkeys(["x", "large", "train", "gradients/out_grad/MatMul", "seen"], cpu),
        )
        self.assertEqual(self.requests(model, num_clones=2, clone_on_cpu=True)["clone_1/out"], cpu)

    def test_one_clone_has_no_prefix(self):
        found = self.requests(training())
        self.assertEqual(sorted(found), sorted(each["name"] for each in training()["node"]))
        self.assert_requests(found, {"out": "/device:GPU:0", "large": "/device:CPU:0"})

    def test_variables_go_round_robin_and_slots_and_updates_follow(self):
        found = self.requests(
            training(), num_clones=2, num_ps_tasks=2, worker_job_name="w", ps_job_name="store"
        )
        self.assert_requests(
            found,
            {"clone_1/out": "/job:w/device:GPU:1", "x": "/job:w/device:CPU:0"}
            | dict.fromkeys(["small", "third"], "/job:store/task:0/device:CPU:0")
            | dict.fromkeys(["large", "large/Momentum", "train"], "/job:store/task:1/device:CPU:0"),
        )

    def test_the_plans_own_scopes_move_things(self):
        balance = {"least_loaded": {"devices": ["/gpu:0", "/gpu:1"]}, "match": {"op": "VariableV2"}}
        plan = {"scopes": [balance, {"match": {"name": "first"}, "device": "/cpu:0"}]}
        self.assert_requests(
            self.requests(training(), plan, num_clones=2),
            dict.fromkeys(["small", "third"], "/device:GPU:0")
            | dict.fromkeys(["large", "large/Momentum", "train"], "/device:GPU:1")
            | dict.fromkeys(["clone_0/first", "clone_1/first"], "/device:CPU:0"),
        )

    def test_mirrors_are_on_their_clones_devices(self):
        found = self.requests(training(), num_clones=2, variables="mirrored")
        self.assert_requests(
            found,
            dict.fromkeys(["large", "large/Momentum", "train"], "/device:GPU:0")
            | dict.fromkeys(["clone_1/large/Momentum", "clone_1/train"], "/device:GPU:1"),
        )
        self.assertEqual(("sync_mirrors" in found, "average_mirrors" in found), (True, False))
        found = self.requests(training(), num_clones=2, variables="mirrored", num_ps_tasks=1)
        self.assert_requests(
            found,
            {"large": "/job:ps/task:0/device:CPU:0", "train": "/job:worker/device:GPU:0"},
        )
        self.assertIn("average_mirrors", found)

    def test_a_cached_variable_leaves_its_server_once(self):
        def sent(**more):
            flags = self.flags(training(), num_clones=4, num_ps_tasks=1, **more)
            transfers = self.report("memory", *flags, "--batch", 8)["transfers"]
            return sum(each["bytes"] for each in transfers if "/job:ps" in each["from"])

        weights = 4 * (8 * 8 + 8 * 512 + 8 * 8)
        self.assertEqual((sent(), sent(cache_variables=True)), (4 * weights, weights))

    def test_reports_give_both_batches_and_each_nodes_original(self):
        flags = self.flags(training(), num_clones=3)
        self.assertEqual(
            self.report("memory", *flags, "--batch", 32)["deployment"],
            {"num_clones": 3, "inputs": "split", "per_clone_batch": 11, "global_batch": 32},
        )
        text = self.run_program("memory", *flags, "--batch", 32).stdout
        self.assertIn("3 clones, batch up to 11 per clone, 32 global", text)
        shapes = {
            t["name"]: t["shape"] for t in self.report("shapes", *flags, "--batch", 32)["tensors"]
        }
        self.assertEqual([shapes[f"clone_{i}/out:0"][0] for i in range(3)], [11, 11, 10])
        report = self.report("place", *flags)
        self.assertIsNone(report["deployment"]["global_batch"])
        copy = next(each for each in report["nodes"] if each["name"] == "clone_2/out")
        self.assertEqual((copy["derived"], copy["original"], copy["clone"]), ("clone", "out", 2))
        told = self.run_program("explain", flags[0], "clone_2/out", *flags[1:]).stdout
        self.assertIn("clone 2's copy of 'out'", told)

    def test_requests_that_would_pile_clones_up_are_pointed_out(self):
        def codes(plan):
            flags = self.flags(training(device="/gpu:0"), plan, num_clones=2)
            return [each["code"] for each in self.report("place", *flags, "--gpus", 2)["warnings"]]

        self.assertEqual(codes({}), ["clones_pinned"])
        self.assertEqual(codes({"clear_devices": True}), [])

    def test_mixing_is_refused_in_training_and_runs_once_elsewhere(self):
        pairs = node("pairs", "MatMul", "out", "out", transpose_b=True)
        flags = self.flags(
            training(pairs, node("gradients/pairs_grad/Neg", "Neg", "pairs")), num_clones=2
        )
        self.assert_refused("place", *flags, saying="'pairs' (MatMul) relates each example")
        report = self.report("place", *self.flags(training(pairs), num_clones=2), "--gpus", 2)
        self.assertEqual(
            [(w["code"], w["nodes"]) for w in report["warnings"]], [("not_cloned", ["pairs"])]
        )
        self.assertNotIn("clone_0/pairs", [each["name"] for each in report["nodes"]])

    def test_a_graph_without_a_batch_is_refused(self):
        flags = self.flags(graph(variable("v", [2]), node("y", "Neg", "v")), num_clones=2)
        self.assert_refused("place", *flags, saying="no input with a batch")

    def test_an_inference_graph_keeps_its_saver(self):
        report = self.report("place", *self.flags(graph(layers("a", "b")), num_clones=2))
        self.assertEqual([each["key"] for each in report["checkpoint"]], ["a/kernel", "b/kernel"])
        ops = {each["name"]: each["op"] for each in report["nodes"]}
        self.assertEqual((ops["out"], ops["clone_1/out"]), ("ConcatV2", "Softmax"))

    def test_each_clone_takes_a_batch_from_a_queue(self):
        for inputs, batches in (("per_clone", (8, 16)), ("split", (4, 8))):
            plan = self.write("plan.json", {"deployment": {"num_clones": 2, "inputs": inputs}})
            told = self.report("memory", MODELS / "input_pipeline.meta.gz", "--plan", plan)
            figures = told["deployment"]
            self.assertEqual((figures["per_clone_batch"], figures["global_batch"]), batches)

    def test_the_largest_batch_is_found_past_a_clone_without_examples(self):
        plan = self.write("plan.json", {"deployment": {"num_clones": 2}})
        flags = ["memory", MODELS / "convnet.meta.gz", "--gpus", 2, "--budget", "GPU=64MiB"]
        flags += ["--reserve", 0, "--plan", plan]
        largest = self.report(*flags, "--max-batch")["max_batch"]
        self.assertGreater(largest, 2)
        self.report(*flags, "--batch", 1)
        self.report(*flags, "--batch", largest)
        self.report(*flags, "--batch", largest + 1, status=1)
