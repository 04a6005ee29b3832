"""`simulate`, `calibrate`, `memory --gpu`, and the step's time in `audit` and `diff`."""

import json

from harness import ON_TWO_BY_TWO, TESTDATA, TOWERS, CommandTest
from nodes import HOST, feed, graph, layers, node, variable

ONE_GPU = [TOWERS, "--gpus", 1, "--soft"]


def chain():
    return graph(
        variable("w", [1000, 1000], device="/gpu:0"),
        node("a", "MatMul", "w", "w", device="/gpu:0"),
        node("b", "Relu", "a", device="/gpu:1"),
    )


def timed(device, *nodes):
    return {"device": device, "nodeStats": list(nodes)}


def ran(name, micros, **more):
    return {"nodeName": name, "opEndRelMicros": micros, "allEndRelMicros": micros, **more}


class Simulate(CommandTest):
    def test_the_step_of_a_chain_follows_from_the_data_sheet(self):
        report = self.report("simulate", self.write("g", chain()), "--gpus", 2, "--gpu", "t4")
        matmul = 5e-6 + 2e9 / (8.1e12 * 0.7)
        transfer = 7e-6 + 4e6 / (16e9 * 0.8)
        relu = 5e-6 + 8e6 / (300e9 * 0.8)
        self.assertAlmostEqual(report["step_seconds"], matmul + transfer + relu, delta=1e-8)
        self.assertEqual([each["name"] for each in report["critical_path"]], ["a", "a:0", "b"])
        self.assertEqual(report["transfers"][0]["bytes"], 4_000_000)
        self.assertEqual(report["transfers"][0]["link"], "PCIe")
        shares = {each["device"]: each["busy_share"] for each in report["devices"]}
        self.assertAlmostEqual(shares[HOST + "GPU:0"], matmul / report["step_seconds"], places=4)

    def test_the_text_says_that_it_estimates_and_on_what(self):
        text = self.run_program("simulate", *ONE_GPU, "--batch", 8).stdout
        self.assertIn("These are estimates", text)
        self.assertIn("a100-40gb (assumed", text)
        self.assertLess(len(text.splitlines()), 35)

    def test_without_a_batch_the_time_is_unknown(self):
        report = self.report("simulate", *ONE_GPU)
        self.assertIsNone(report["step_seconds"])
        self.assertIsNone(report["devices"][0]["busy_share"])
        self.assertIn("unknown_time", [each["code"] for each in report["warnings"]])
        sent = {each["name"]: each["bytes"] for each in report["transfers"]}
        self.assertIsNone(sent["tower_0/images:0"])

    def test_a_graph_that_cannot_be_placed_has_no_time_and_no_trace(self):
        ten = TESTDATA / "ten_nodes.json"
        report = self.report("simulate", ten, "--gpus", 2, "--trace", "t.json", status=1)
        self.assertIsNone(report["step_seconds"])
        self.assertEqual(self.files(), [])

    def test_a_trace_has_named_tracks_whose_slices_do_not_overlap(self):
        flags = [TOWERS, *ON_TWO_BY_TWO, "--batch", 8]
        step = self.report("simulate", *flags, "--trace", "t.json")["step_seconds"]
        events = json.loads((self.folder / "t.json").read_text())["traceEvents"]
        names = {
            (e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"
        }
        self.assertIn("ps/0 CPU:0 -> worker/0 CPU:0", names.values())
        ends = dict.fromkeys(names, 0)
        for event in sorted((e for e in events if e["ph"] == "X"), key=lambda e: e["ts"]):
            track = (event["pid"], event["tid"])
            self.assertGreaterEqual(event["ts"], ends[track] - 1e-6)
            ends[track] = event["ts"] + event["dur"]
        self.assertAlmostEqual(max(ends.values()) / 1e6, step, delta=2e-4)

    def test_replicas_wait_for_each_other_at_the_servers(self):
        cluster = self.write("c", {"jobs": {"ps": {}, "worker": {"tasks": 8, "gpus": 1}}})
        plan = self.write(
            "p", {"scopes": [{"replica_setter": {"worker_device": "/job:worker/task:0"}}]}
        )
        flags = [TOWERS, "--cluster", cluster, "--plan", plan, "--batch", 8]
        one, eight = (
            self.report("simulate", *flags),
            self.report("simulate", *flags, "--replicate", "worker"),
        )
        self.assertGreater(eight["step_seconds"], 3 * one["step_seconds"])
        self.assertEqual(sum("GPU" in each["device"] for each in eight["devices"]), 8)

    def test_the_times_of_a_replay_replace_the_estimates(self):
        flags = [self.write("g", graph(layers("a", "b", width=64))), "--fetch", "out", "--gpus", 0]
        replay = self.report("replay", *flags, "--batch", 16, "--all", "--backend", "cpu")
        self.write("times", replay)
        report = self.report("simulate", *flags, "--batch", 16, "--profile", "times")
        self.assertEqual(report["measured_nodes"], report["kernel_nodes"])
        self.assertAlmostEqual(report["step_seconds"] / replay["seconds"], 1, places=3)
        self.assert_refused(
            "simulate", *flags, "--batch", 32, "--profile", "times", saying="other sizes"
        )

    def test_of_a_gpu_only_the_streams_count_and_each_kernel_once(self):
        kernels = [
            ran("a:MatMul", 300),
            ran("a:MatMul#id=3#", 100),
            ran("k", 50, timelineLabel="k@@b:Relu#x"),
        ]
        stats = [
            timed(HOST + "GPU:0", ran("a", 9000, timelineLabel="a = MatMul(w, w)")),
            timed("/device:GPU:0/stream:all", *kernels),
            timed("/device:GPU:0/stream:14", *kernels),
            timed("/host:CPU", ran("a", 7000)),
        ]
        self.write("run", {"stepStats": {"devStats": stats}, "costGraph": {}})
        report = self.report("simulate", self.write("g", chain()), "--gpus", 2, "--profile", "run")
        self.assertEqual([each["busy_seconds"] for each in report["devices"]], [400e-6, 50e-6])

    def test_bad_flags_and_files_are_refused(self):
        flags = ["simulate", self.write("g", chain()), "--gpus", 2]
        self.assert_refused(*flags, "--gpu", "t5", saying="no hardware profile 't5'")
        self.assert_refused(*flags, "--trace", "g", saying="input")
        self.assert_refused(*flags, "--profile", self.write("e", ""), saying="no times")
        self.assert_refused(
            *flags, "--profile", self.write("d", b"\x0a\x7f\x01"), saying="RunMetadata"
        )
        self.assert_refused(*flags, "--profile", "g", saying="no times")
        cluster = self.write("c", {"hardware": {"x": {}}, "jobs": {"localhost": {"gpus": 2}}})
        self.assert_refused("place", "g", "--cluster", cluster, saying="c:1: hardware.x")

    def test_a_calibrated_cluster_can_be_simulated(self):
        self.run_program("calibrate", "--backend", "cpu", "-o", "here.json")
        report = self.report("simulate", TOWERS, "--cluster", "here.json", "--batch", 8)
        self.assertEqual(report["hardware"][0]["name"], "local-cpu")
        self.assertFalse(report["hardware"][0]["assumed"])
        self.assertGreater(report["step_seconds"], 0)


class Cards(CommandTest):
    def test_each_card_has_the_verdict_and_the_batch_of_its_capacity(self):
        report = self.report(
            "memory", *ONE_GPU, "--batch", 40000, "--gpu", "t4,a100-40gb", status=1
        )
        self.assertEqual([card["verdict"] for card in report["cards"]], ["does_not_fit", "fits"])
        for card in report["cards"]:
            alone = self.report(
                "memory",
                *ONE_GPU,
                "--max-batch",
                "--reserve",
                0,
                "--budget",
                f"GPU={card['usable_bytes']}",
            )
            self.assertEqual(card["max_batch"], alone["max_batch"])
            self.assertEqual(card["max_batch_with_reserve"], alone["max_batch_with_reserve"])

    def test_without_a_batch_the_figures_are_at_the_smallest_cards(self):
        report = self.report("memory", *ONE_GPU, "--gpu", "h200,t4")
        self.assertEqual(report["batch"], report["cards"][1]["max_batch"])

    def test_a_fixed_batch_still_gets_its_verdict(self):
        fixed = self.write("g", graph(feed("x", [4]), node("y", "Relu", "x")))
        (card,) = self.report("memory", fixed, "--gpus", 1, "--gpu", "t4")["cards"]
        self.assertEqual((card["verdict"], card["max_batch"]), ("fits", None))

    def test_a_cluster_without_gpus_is_refused(self):
        self.assert_refused("memory", TOWERS, "--gpus", 0, "--gpu", "t4", saying="no GPU")


class InOtherCommands(CommandTest):
    def test_audit_and_diff_give_the_time_that_simulate_does(self):
        flags = [TOWERS, "--soft", "--batch", 8, "--gpu", "t4", "--budget", "CPU=8GiB"]
        on_gpu, on_cpu = (
            self.report("simulate", *flags, "--gpus", n)["step_seconds"] for n in (1, 0)
        )
        text = self.run_program("audit", *flags, "--gpus", 1, "--no-replay", "-o", "out").stdout
        self.assertRegex(text, r"Estimated step: about .* on t4")
        self.assertIn("Estimated step", (self.folder / "out" / "report.html").read_text())
        sides = ["out/report.json", *flags, "--gpus", 0]
        self.assertEqual(
            self.report("diff", *sides, status=1)["step_seconds"],
            {"before": on_gpu, "after": on_cpu},
        )
        self.assertRegex(
            self.run_program("diff", *sides, status=1).stdout, r"Estimated step: .* -> .*%"
        )

    def test_a_time_alone_is_no_difference(self):
        for name, card in (("old", "t4"), ("new", "h100")):
            self.write(name, {"jobs": {"localhost": {"gpus": 1, "gpu": card}}})
        report = self.report(
            "diff", TOWERS, "--batch", 8, "--old-cluster", "old", "--new-cluster", "new"
        )
        self.assertGreater(report["step_seconds"]["before"], report["step_seconds"]["after"])

    def test_a_label_that_is_no_profile_stops_only_the_commands_that_need_one(self):
        self.write("c", {"jobs": {"localhost": {"gpus": 1, "gpu": "rtx 9000"}}})
        flags = [TOWERS, "--cluster", "c", "--batch", 8]
        self.assert_refused("simulate", *flags, saying="'rtx 9000'")
        report = self.report("audit", *flags, "--no-replay", "-o", "out", status=1)
        self.assertEqual(report["memory"]["verdict"], "unknown")
        self.assertIn("unknown_hardware", [each["code"] for each in report["warnings"]])
        self.assertTrue(report["simulation"]["hardware"][0]["assumed"])
