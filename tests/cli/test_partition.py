"""A plan's `partition`: which shards it makes, where they go, and what it refuses."""

from collections import Counter

from harness import MODELS, CommandTest
from nodes import feed, graph, initializer, node, saver, variable

WORD2VEC = MODELS / "word2vec.meta.gz"


def embedding(rows=10, *more):
    """A table that Adagrad trains, and a scalar."""
    return graph(
        feed("ids", [None], "int32"),
        feed("rate", []),
        variable("steps", []),
        variable("table", [rows, 4]),
        variable("table/Adagrad", [rows, 4], near="table"),
        initializer("steps", []),
        initializer("table", [rows, 4]),
        initializer("table/Adagrad", [rows, 4]),
        node("table/read", "Identity", "table", near="table"),
        node("rows", "Gather", "table/read", "ids", near="table"),
        node("update", "SparseApplyAdagrad", "table", "table/Adagrad", "rate", "rows", "ids"),
        node("train", "NoOp", "^update"),
        *more,
    )


def rule(name="table", **size):
    return {"match": {"name": name}, **(size or {"shards": 3})}


class Partition(CommandTest):
    def flags(self, source, *rules, servers=2):
        plan = {"partition": rules, "scopes": [{"replica_setter": {}}]}
        cluster = {"jobs": {"ps": {"tasks": servers}, "worker": {}}}
        return [
            self.write("graph.json", source) if isinstance(source, dict) else source,
            *("--plan", self.write("plan.json", plan)),
            *("--cluster", self.write("cluster.json", cluster)),
        ]

    def variables(self, source, *rules, servers=2):
        report = self.report("variables", *self.flags(source, *rules, servers=servers))
        return {each["name"]: each for each in report["variables"]}

    def rows_of_shards(self, *rules):
        found = self.variables(embedding(), *rules).values()
        return [each["shape"][0] for each in found if each["partition_of"] == "table"]

    def test_the_first_shards_take_the_remainder(self):
        self.assertEqual(self.rows_of_shards(rule(shards=4)), [3, 3, 2, 2])

    def test_no_shard_is_empty(self):
        self.assertEqual(self.rows_of_shards(rule(shards=99)), [1] * 10)

    def test_a_size_in_bytes_gives_the_fewest_shards_that_fit(self):
        self.assertEqual(self.rows_of_shards(rule(max_shard_bytes=79)), [4, 3, 3])
        self.assertEqual(self.rows_of_shards(rule(max_shard_bytes=80)), [5, 5])
        self.assertEqual(self.rows_of_shards(rule(max_shard_bytes=1)), [1] * 10)

    def test_the_later_of_two_rules_counts(self):
        self.assertEqual(self.rows_of_shards(rule("*"), rule(shards=2)), [5, 5])

    def test_each_slot_lies_with_its_own_shard(self):
        found = self.variables(embedding(), rule("*"), servers=3)
        self.assertEqual(len(found), 7)
        shards = [found[f"table/part_{i}"] for i in range(3)]
        self.assertEqual(len({shard["device"] for shard in shards}), 3)
        for shard in shards:
            slot = found[shard["name"] + "/Adagrad"]
            self.assertEqual((slot["device"], slot["shape"]), (shard["device"], shard["shape"]))

    def test_every_name_stays_and_rows_are_gathered_on_the_servers(self):
        source = embedding(10, saver({"table": None}))
        report = self.report("place", *self.flags(source, rule()))
        devices = {each["name"]: each["device"] for each in report["nodes"]}
        self.assertLessEqual({each["name"] for each in source["node"]}, set(devices))
        self.assertIn("/job:worker/", devices["rows"])
        for i in range(3):
            self.assertIn("/job:ps/", devices[f"table/part_{i}"])
            for work in ("rows", "update", "save/Assign_0"):
                self.assertEqual(devices[f"{work}/part_{i}"], devices[f"table/part_{i}"])

    def test_a_thousand_shards_over_a_hundred_servers(self):
        found = self.variables(embedding(50_000), rule(shards=1000), servers=100).values()
        held = Counter(each["device"] for each in found if each["partition_of"] == "table")
        self.assertEqual(list(held.values()), [10] * 100)

    def test_a_rule_that_splits_nothing_says_why(self):
        for idle, saying in (
            (rule("tabel"), "did you mean 'table'"),
            (rule("rows"), "none of its nodes is a variable"),
            (rule("table/Adagrad"), "only slots"),
            (rule("steps"), "is a scalar"),
        ):
            done = self.run_program("place", *self.flags(embedding(), idle))
            self.assertIn(saying, " ".join((done.stdout + done.stderr).split()))

    def test_what_cannot_be_split_safely_is_refused(self):
        at = feed("at", [1, 1], "int32")
        twin = variable("twin", [10, 4], shared_name="table")
        grown = node("grow", "Assign", "table", "more", validate_shape=False)
        for more, saying in (
            ([at, node("poke", "ScatterNdAdd", "table", "at", "rows")], "'poke' (ScatterNdAdd)"),
            ([twin], "'twin' (VariableV2) shares its storage with 'table'"),
            ([feed("more", [12, 4]), grown], "the other shape [12, 4]"),
            ([node("own", "NoSuchOp", "table")], "is not in the catalog"),
        ):
            self.assert_refused("place", *self.flags(embedding(10, more), rule()), saying=saying)
        self.assert_refused("place", *self.flags(embedding(None), rule()), saying="open shape")
        too_fine = self.flags(embedding(10**6), rule(max_shard_bytes=16))
        self.assert_refused("place", *too_fine, saying="would have 1000000 shards")

    def test_a_misspelt_key_of_a_deployment_is_refused(self):
        plan = self.write("plan.json", {"partition": [rule()], "deployment": {"ps_tasks": 2}})
        source = self.write("graph.json", embedding())
        self.assert_refused("place", source, "--plan", plan, saying="unknown key 'ps_tasks'")

    def test_word2vec_loads_four_servers_evenly(self):
        tables = {"match": {"collection": "trainable_variables"}, "shards": 8}
        report = self.report("memory", *self.flags(WORD2VEC, tables, servers=4), "--batch", 128)
        steps = {step["name"]: step for step in report["steps"]}
        # Two tables of [8000, 32] and the biases, in float32.
        quarter = 4 * 8000 * (32 + 32 + 1) // 4
        for step in (steps["GradientDescent"], steps["init"]):
            servers = [each for each in step["devices"] if "/job:ps/" in each["device"]]
            self.assertEqual(len(servers), 4)
            for server in servers:
                # One also holds the global step.
                self.assertIn(server["variable_bytes"], (quarter, quarter + 8))
            peaks = [each["peak_bytes"] for each in servers]
            self.assertLess(max(peaks), 1.05 * min(peaks))
