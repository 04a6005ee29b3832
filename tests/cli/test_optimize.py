"""`optimize`: its plans, what it keeps, and what it says when nothing fits."""

import json

from harness import TESTDATA, TOWERS, CommandTest
from nodes import HOST, feed, graph, layers, node, variable

BRANCHES = [TESTDATA / "branches.meta.gz", "--batch", 32]
SERVED = {"jobs": {"ps": {"tasks": 3}, "worker": {"tasks": 2, "gpus": 1}}}
SETTER = {"replica_setter": {"worker_device": "/job:worker/task:0"}}


def tables(*rows):
    names = [f"table_{index}" for index in range(len(rows))]
    sums = [node(f"{name}/loss", "L2Loss", name) for name in names]
    variables = [variable(name, [count, 256]) for name, count in zip(names, rows, strict=True)]
    return graph(variables, sums, node("out", "AddN", *(each["name"] for each in sums)))


class OptimizeTest(CommandTest):
    def optimize(self, *flags, status=0):
        return self.report("optimize", *flags, "-o", "found.json", status=status)

    def devices(self, *flags):
        nodes = self.report("place", *flags, "--plan", "found.json")["nodes"]
        return {each["name"]: each["device"] for each in nodes}

    def budget(self, share, *flags):
        steps = self.report("memory", *flags, "--gpus", 1, "--soft")["steps"]
        peak = max(
            d["needed_bytes"] for step in steps for d in step["devices"] if "GPU" in d["device"]
        )
        return ["--budget", f"GPU={int(share * peak)}", "--reserve", 0]

    def plan(self):
        return (self.folder / "found.json").read_text()


class Plans(OptimizeTest):
    def test_a_plan_fits_beats_the_baselines_and_gives_its_figures_again(self):
        budget = self.budget(0.6, *BRANCHES)
        for gpus in (2, 4):
            flags = [*BRANCHES, "--gpus", gpus]
            report = self.optimize(*flags, *budget)
            self.assertTrue(report["fits"])
            self.assertFalse(report["start"]["fits"])
            fitting = [each["step_seconds"] for each in report["baselines"] if each["fits"]]
            self.assertLess(report["step_seconds"], 0.97 * min(fitting))
            self.assertLess(report["lower_bound_seconds"], report["step_seconds"])
            again = [*flags, "--plan", "found.json"]
            simulated = self.report("simulate", *again)
            self.assertEqual(simulated["step_seconds"], report["step_seconds"])
            self.assertEqual(simulated["warnings"], [])
            self.assertEqual(
                self.report("memory", *again, *budget)["steps"], report["memory"]["steps"]
            )

    def test_each_baseline_can_be_written_and_has_the_time_that_is_shown(self):
        flags = [*BRANCHES, "--gpus", 2]
        for baseline in self.optimize(*flags)["baselines"]:
            self.optimize(*flags, "--method", baseline["name"])
            simulated = self.report("simulate", *flags, "--plan", "found.json")
            self.assertEqual(simulated["step_seconds"], baseline["step_seconds"])

    def test_a_seed_repeats_and_another_differs(self):
        plans = []
        for seed in (5, 5, 6):
            self.optimize(*BRANCHES, "--gpus", 4, "--seed", seed)
            plans.append(self.plan())
        self.assertEqual(plans[0], plans[1])
        self.assertNotEqual(plans[0], plans[2])

    def test_a_time_limit_ends_the_search_with_a_plan(self):
        report = self.optimize(*BRANCHES, "--gpus", 4, "--effort", 100000, "--time-limit", 0.2)
        self.assertTrue(report["search"]["cut_short"])
        self.assertIsNone(report["fits"])
        self.assertEqual(self.files(), ["found.json"])

    def test_a_time_limit_that_is_over_leaves_out_all_but_one_baseline(self):
        flags = [*BRANCHES, "--gpus", 4, "--time-limit", "0.000001"]
        self.assertLessEqual(len(self.optimize(*flags)["baselines"]), 1)
        report = self.optimize(*flags, "--method", "etf")
        self.assertEqual([each["name"] for each in report["baselines"]], ["etf"])
        self.assertTrue(report["search"]["cut_short"])

    def test_whole_layers_are_named_by_their_scopes(self):
        chain = [self.write("g", graph(layers(*"abcd", width=2048)[:-8])), "--batch", 2]
        self.optimize(*chain, "--gpus", 2, *self.budget(0.6, *chain))
        scopes = json.loads(self.plan())["scopes"]
        self.assertEqual(len(scopes), 2)
        self.assertNotIn("/", "".join(scopes[1]["match"]["scope"]))

    def test_functions_with_loops_and_a_deployment_get_plans_that_place(self):
        self.write("clones", {"deployment": {"num_clones": 2, "num_ps_tasks": 2}})
        self.write("c", {"jobs": {"ps": {"tasks": 2}, "worker": {"gpus": 2}}})
        for flags, pins in (
            ([TESTDATA / "control_flow", "--gpus", 2, "--batch", 4, "--iterations", 3], []),
            ([*BRANCHES, "--cluster", "c"], ["--plan", "clones"]),
        ):
            report = self.optimize(*flags, *pins)
            simulated = self.report("simulate", *flags, "--plan", "found.json")
            self.assertEqual(
                simulated["known_step_seconds"], report["simulation"]["known_step_seconds"]
            )

    def test_a_large_input_stays_on_the_host_if_the_gpu_has_no_room(self):
        nodes = [feed("x", [256, 256]), node("a", "Tanh", "x"), node("b", "MatMul", "a", "a")]
        flags = [self.write("g", graph(nodes)), "--gpus", 1]
        self.optimize(*flags, "--budget", "GPU=900KiB", "--reserve", 0)
        self.assertEqual(self.devices(*flags)["x"], HOST + "CPU:0")

    def test_a_compressed_plan_can_be_read_and_an_input_is_not_overwritten(self):
        flags = [TOWERS, "--gpus", 2, "--batch", 8]
        self.run_program("optimize", *flags, "-o", "p.json.gz")
        self.run_program("place", *flags, "--plan", "p.json.gz")
        self.assert_refused(
            "optimize", *flags, "--plan", "p.json.gz", "-o", "p.json.gz", saying="input"
        )


class WhatIsKept(OptimizeTest):
    def test_the_pins_of_a_plan(self):
        pins = {
            "scopes": [
                {"match": {"scope": "pictures"}, "device": "/gpu:1"},
                {"match": {"scope": "head"}, "device": "/cpu:0"},
            ],
            "colocate": [{"match": {"scope": "numbers"}, "with": "pictures/stem/kernel"}],
        }
        flags = [*BRANCHES, "--gpus", 3]
        self.optimize(*flags, "--plan", self.write("pins", pins))
        for name, device in self.devices(*flags).items():
            if name.startswith(("pictures/", "numbers/", "head/")):
                self.assertEqual(
                    device, HOST + ("CPU:0" if name.startswith("head") else "GPU:1"), name
                )

    def test_the_files_cpu_and_task_but_not_its_gpu(self):
        task = "/job:worker/replica:0/task:1/device:"
        nodes = [feed("x", [2048, 2048]), node("small", "Relu", "x", device="/job:gone/cpu:0")]
        nodes += [node(name, "MatMul", "x", "x", device=task + "GPU:0") for name in "ab"]
        cluster = self.write("c", {"jobs": {"worker": {"tasks": 2, "gpus": 2, "gpu": "t4"}}})
        flags = [self.write("g", graph(nodes)), "--cluster", cluster]
        self.optimize(*flags)
        devices = self.devices(*flags)
        self.assertEqual({devices["a"], devices["b"]}, {task + "GPU:0", task + "GPU:1"})
        self.assertIn("CPU", devices["small"])

    def test_a_request_that_a_scope_would_replace(self):
        nodes = [
            feed("x", [2048, 2048]),
            node("a", "MatMul", "x", "x", device="/gpu:0"),
            node("b", "MatMul", "x", "x"),
        ]
        flags = [self.write("g", graph(nodes)), "--gpus", 2]
        self.optimize(*flags, "--plan", self.write("p", {"scopes": [{"device": "/gpu:1"}]}))
        self.assertEqual(self.devices(*flags)["a"], HOST + "GPU:0")

    def test_a_pin_that_cannot_be_met_is_blamed_on_its_own_file(self):
        pins = self.write("pins", {"scopes": [{"match": {"scope": "tower_0"}, "device": "/gpu:7"}]})
        report = self.optimize(TOWERS, "--gpus", 2, "--batch", 8, "--plan", pins, status=1)
        self.assertIn("pins:1", report["errors"][0]["message"])
        self.assertFalse(report["fits"])
        self.assertEqual(self.files(), ["pins"])


class Servers(OptimizeTest):
    def held(self, report):
        devices = report["memory"]["steps"][0]["devices"]
        return sorted(
            each["variable_bytes"] >> 10 for each in devices if "/job:ps" in each["device"]
        )

    def test_bytes_are_balanced_whatever_the_setter_dealt(self):
        flags = [
            self.write("g", tables(600, 100, 100, 500, 200, 300)),
            "--cluster",
            self.write("c", SERVED),
        ]
        for pins in ([], ["--plan", self.write("p", {"scopes": [SETTER]})]):
            report = self.optimize(*flags, *pins, "--replicate", "worker")
            self.assertEqual(self.held(report), [600, 600, 600])
            self.assertEqual(report["partition"], [])

    def test_a_variable_that_dominates_gets_a_partition_that_evens_them(self):
        flags = [TOWERS, "--batch", 8, "--cluster", self.write("c", SERVED)]
        (proposal,) = self.optimize(*flags)["partition"]
        self.assertEqual(proposal["variable"], "hidden")
        held = self.held(
            self.optimize(*flags, "--plan", self.write("p", {"partition": [proposal["rule"]]}))
        )
        self.assertAlmostEqual(max(held) * 3 / sum(held), proposal["imbalance_after"], places=1)
        self.assertLess(proposal["imbalance_after"], 1.1)


class NothingFits(OptimizeTest):
    def test_the_batch_and_the_gpus_that_are_named_would_do(self):
        budget = self.budget(0.4, *BRANCHES)
        report = self.optimize(*BRANCHES, "--gpus", 2, *budget, status=1)
        self.assertIs(report["fits"], False)
        self.assertEqual([error["code"] for error in report["errors"]], ["nothing_fits"])
        self.assertEqual(self.files(), [])
        shortfall = report["shortfall"]
        self.assertGreater(shortfall["bytes"], 0)
        self.optimize(BRANCHES[0], "--batch", shortfall["max_batch"], "--gpus", 2, *budget)
        self.optimize(*BRANCHES, "--gpus", shortfall["min_gpus"], *budget)
        self.optimize(*BRANCHES, "--gpus", shortfall["min_gpus"] - 1, *budget, status=1)

    def test_a_group_that_no_device_holds_is_named(self):
        budget = ["--budget", "GPU=12MiB", "--reserve", 0]
        report = self.optimize(TOWERS, "--batch", 8, "--gpus", 4, *budget, status=1)
        shortfall = report["shortfall"]
        self.assertEqual(shortfall["group"][0], "hidden")
        self.assertIn("hidden/Momentum", shortfall["group"])
        self.assertTrue(shortfall["group_is_too_large_alone"])
        self.assertEqual((shortfall["max_batch"], shortfall["min_gpus"]), (None, None))

    def test_work_spills_only_to_a_host_that_has_a_capacity(self):
        flags = [TOWERS, "--batch", 8, "--gpus", 1, "--reserve", 0]
        for size in ("12MiB", "0"):
            self.optimize(*flags, "--budget", f"GPU={size}", status=1)
            self.optimize(*flags, "--budget", f"GPU={size}", "--budget", "CPU=1GiB")

    def test_a_card_limits_what_a_cluster_file_allows(self):
        cluster = self.write("c", {"jobs": {"localhost": {"gpus": 1, "gpu_memory": "140GiB"}}})
        flags = [TOWERS, "--batch", 40000, "--cluster", cluster]
        self.optimize(*flags)
        self.optimize(*flags, "--gpu", "t4", status=1)

    def test_without_a_batch_it_cannot_tell(self):
        for card in ([], ["--gpu", "t4"]):
            report = self.optimize(TOWERS, "--gpus", 2, *card, status=1)
            self.assertEqual((report["fits"], report["step_seconds"]), (None, None))
            self.assertIn("--batch", report["errors"][0]["fix"])
            self.assertEqual(self.files(), [])
