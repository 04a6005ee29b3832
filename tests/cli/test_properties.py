"""What holds for every graph, plan and cluster, tried on random ones.

GRAPHPLACE_SEED is the first case's seed, and GRAPHPLACE_CASES their number.
"""

import gzip
import json
import os
import subprocess
from collections import Counter

from harness import PROGRAM, CommandTest
from random_cases import Case

FIRST = int(os.environ.get("GRAPHPLACE_SEED", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("GRAPHPLACE_CASES", 120)))
ON_CLUSTER = ["--cluster", "cluster.json"]
FLAGS = [*ON_CLUSTER, "--plan", "plan.json", "--soft"]
ENCODINGS = ["pb", "pbtxt", "json", "pb.gz", "pbtxt.gz", "json.gz"]
PARTS = ["variable", "constant", "input", "resource", "activation_peak"]
BREAKDOWNS = {"variables": "variable", "resources": "resource", "activations": "activation_peak"}
DIFFERENCES = ["causes", "moved", "added", "removed", "renamed", "variables_changed", "findings"]


class UnsuitedError(Exception):
    """The random plan cannot be applied to the random graph."""


class Properties(CommandTest):
    def prepare(self, seed):
        case = Case(seed)
        self.write("graph.json", case.graph)
        self.write("plan.json", case.plan)
        self.write("cluster.json", case.cluster)
        return case

    def answer(self, *arguments):
        """The report, whether or not it has a finding."""
        command = [PROGRAM, *arguments, "--format", "json"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=120)
        if "cannot be rewritten safely" in done.stderr:
            raise UnsuitedError
        self.assertIn(done.returncode, (0, 1), done.stderr)
        return json.loads(done.stdout)

    def try_on_each(self, check):
        skipped = []
        for seed in SEEDS:
            with self.subTest(f"GRAPHPLACE_SEED={seed} GRAPHPLACE_CASES=1"):
                try:
                    check(self.prepare(seed))
                except UnsuitedError:
                    skipped.append(seed)
        self.assertLessEqual(len(skipped), 2 + len(SEEDS) // 10, skipped)

    def assert_places_as(self, report, placed):
        def devices(nodes):
            return {
                node["name"]: node["device"] for node in nodes if node.get("origin") != "helper"
            }

        again = self.answer("place", placed, *ON_CLUSTER)
        self.assertEqual(again["errors"], [])
        self.assertEqual(devices(again["nodes"]), devices(report["nodes"]))

    def assert_same_graph(self, first, second):
        self.assertEqual((self.folder / first).read_bytes(), (self.folder / second).read_bytes())

    def assert_adds_up(self, device):
        self.assertEqual(device["peak_bytes"], sum(device[f"{part}_bytes"] for part in PARTS))
        for key, part in BREAKDOWNS.items():
            self.assertEqual(sum(device[key].values()), device[f"{part}_bytes"], key)
        moments = [moment["bytes"] for moment in device["timeline"]]
        self.assertEqual(max(moments, default=device["peak_bytes"]), device["peak_bytes"])
        if device["unknown_tensors"] == 0:
            self.assertEqual(device["upper_bound_bytes"], device["peak_bytes"])

    def assert_no_difference(self, diff):
        self.assertEqual({key: diff[key] for key in DIFFERENCES if diff[key]}, {})
        self.assertEqual(
            [each for each in diff["memory"] + diff["transfers"] if each["change"]], []
        )

    def test_a_placed_graph_places_to_itself_without_plan_or_soft(self):
        def check(_):
            report = self.answer("place", "graph.json", *FLAGS, "-o", "placed.pb")
            if report["errors"]:
                raise UnsuitedError
            self.assert_places_as(report, "placed.pb")

        self.try_on_each(check)

    def test_every_encoding_round_trips(self):
        def check(case):
            self.run_program("convert", "graph.json", "first.pb")
            last = "first.pb"
            for encoding in case.dice.sample(ENCODINGS, 4):
                self.run_program("convert", last, f"next.{encoding}")
                last = f"next.{encoding}"
            self.run_program("convert", last, "last.pb")
            # Binary may order a map's entries in any way, but text sorts them.
            for name in ("first", "last"):
                self.run_program("convert", f"{name}.pb", f"{name}.pbtxt")
            self.assert_same_graph("first.pbtxt", "last.pbtxt")
            sizes = [(self.folder / f"{name}.pb").stat().st_size for name in ("first", "last")]
            self.assertEqual(*sizes)
            text = (self.folder / "last.pbtxt").read_text()
            self.assertEqual([n["name"] for n in case.nodes if f'"{n["name"]}"' not in text], [])

        self.try_on_each(check)

    def test_memory_parts_add_up(self):
        def check(case):
            batch = ["--batch", str(case.dice.randint(1, 64))] if case.chance(0.8) else []
            report = self.answer("memory", "graph.json", *FLAGS, *batch)
            if not report.get("steps"):
                raise UnsuitedError
            for step in report["steps"]:
                for device in step["devices"]:
                    self.assert_adds_up(device)
                held = sum(device["variable_bytes"] for device in step["devices"])
                self.assertEqual(held, case.variable_bytes)

        self.try_on_each(check)

    def test_a_graph_does_not_differ_from_itself(self):
        def check(_):
            self.write("copy.gz", gzip.compress((self.folder / "graph.json").read_bytes()))
            diff = self.answer("diff", "graph.json", "copy.gz", *FLAGS, "--batch", "8")
            self.assert_no_difference(diff)

        self.try_on_each(check)

    def test_each_property_can_fail(self):
        self.prepare(0)
        self.write("plan.json", {})
        self.write("cpu.json", {"clear_devices": True, "scopes": [{"device": "/cpu:0"}]})
        report = self.answer("place", "graph.json", *FLAGS, "-o", "placed.pbtxt")
        self.report("place", "graph.json", *ON_CLUSTER, "--plan", "cpu.json", "-o", "cpu.pbtxt")
        memory = self.answer("memory", "graph.json", *FLAGS, "--batch", "8")
        device = memory["steps"][0]["devices"][0]
        diff = self.answer("diff", "placed.pbtxt", "cpu.pbtxt", *ON_CLUSTER)
        self.assertRaises(AssertionError, self.assert_places_as, report, "cpu.pbtxt")
        self.assertRaises(AssertionError, self.assert_same_graph, "placed.pbtxt", "cpu.pbtxt")
        self.assertRaises(AssertionError, self.assert_adds_up, device | {"input_bytes": -1})
        self.assertRaises(AssertionError, self.assert_no_difference, diff)

    def test_the_cases_are_varied(self):
        features = Counter()
        for case in map(Case, range(100)):
            features.update({node["op"] for node in case.nodes} | set(case.plan))
            features.update(case.cluster["jobs"].keys())
        ops = "VariableV2 VarHandleOp Switch Enter PartitionedCall If Case While HistogramSummary"
        for feature in [*ops.split(), "colocate", "partition", "deployment", "ps", "localhost"]:
            self.assertGreaterEqual(features[feature], 10, feature)
