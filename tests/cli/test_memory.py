import re

from harness import MODELS, ON_TWO_BY_TWO, TESTDATA, TOWER_STEPS, TOWERS, CommandTest

PARTS = ["variable", "constant", "input", "resource", "activation_peak"]


class Memory(CommandTest):
    def test_the_parts_add_up_in_every_step(self):
        report = self.report("memory", TOWERS, *ON_TWO_BY_TWO, "--batch", "16")
        self.assertEqual([s["name"] for s in report["steps"]], TOWER_STEPS)
        for device in (device for step in report["steps"] for device in step["devices"]):
            self.assertEqual(sum(device[f"{part}_bytes"] for part in PARTS), device["peak_bytes"])
            self.assertEqual(sum(device["variables"].values()), device["variable_bytes"])
            self.assertEqual(sum(device["activations"].values()), device["activation_peak_bytes"])
            by_scope = sum(s["variable_bytes"] + s["activation_bytes"] for s in device["scopes"])
            self.assertEqual(by_scope, device["variable_bytes"] + device["activation_peak_bytes"])
            if device["timeline"]:
                self.assertEqual(max(m["bytes"] for m in device["timeline"]), device["peak_bytes"])

    def test_each_worker_pulls_the_weights_once(self):
        train = self.report("memory", TOWERS, *ON_TWO_BY_TWO, "--batch", "16")["steps"][0]
        weights = sum(device["variables"]["weights"] for device in train["devices"])
        pulled = [
            t["bytes"]
            for t in train["transfers"]
            if "ps" in t["from"] and "task:1/device:GPU" in t["to"]
        ]
        self.assertEqual(sum(pulled), weights)

    def test_the_largest_batch_passes_the_gate_and_the_next_fails(self):
        gate = ["memory", TOWERS, "--gpus", "1", "--soft", "--budget", "GPU=1.5GiB"]
        found = self.report(*gate, "--max-batch")
        self.assertEqual(self.report(*gate, "--batch", found["max_batch"])["verdict"], "fits")
        over = self.report(*gate, "--batch", found["max_batch"] + 1, status=1)
        self.assertEqual(over["verdict"], "unknown")
        roomy = self.report(*gate, "--batch", found["max_batch_with_reserve"])
        self.assertEqual(roomy["warnings"], [])

    def test_unknown_fails_a_gate_and_says_what_settles_it(self):
        done = self.run_program("memory", TOWERS, "--gpus", "0", "--budget", "16G", status=1)
        self.assertIn("fix: add --batch N\n", done.stdout)
        self.run_program("memory", TOWERS, "--gpus", "0")
        self.run_program("audit", TOWERS, *ON_TWO_BY_TWO, "--no-replay", "-o", "out", status=1)

    def test_the_verdict_names_a_busy_device_that_it_did_not_judge(self):
        flags = ["--gpus", "1", "--soft", "--batch", "8", "--budget", "CPU=1GiB"]
        self.assertIn(
            "(no capacity given): GPU:0.", self.run_program("memory", TOWERS, *flags).stdout
        )

    def test_a_graph_that_does_not_train_says_so(self):
        report = self.report("memory", TESTDATA / "linear", "--gpus", "0", "--batch", "2")
        self.assertEqual([warning["code"] for warning in report["warnings"]], ["no_training"])

    def test_a_one_shot_iterator_is_sized_from_its_function(self):
        element = """attr { key: "output_shapes" value { list { shape { dim { size: 4 } } } } }
          attr { key: "%s" value { list { type: DT_FLOAT } } }"""
        graph = f"""
          node {{ name: "it" op: "OneShotIterator" {element % "output_types"}
            attr {{ key: "dataset_factory" value {{ func {{ name: "make" }} }} }} }}
          node {{ name: "next" op: "IteratorGetNext" input: "it" {element % "output_types"} }}
          library {{ function {{
            signature {{ name: "make" output_arg {{ name: "out" type: DT_VARIANT }} }}
            node_def {{ name: "rows" op: "Const" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
              attr {{ key: "value" value {{ tensor {{ dtype: DT_FLOAT
                tensor_shape {{ dim {{ size: 50 }} dim {{ size: 4 }} }} }} }} }} }}
            node_def {{ name: "slices" op: "TensorSliceDataset" input: "rows:output:0"
              {element % "Toutput_types"} }}
            ret {{ key: "out" value: "slices:handle:0" }} }} }}"""
        (device,) = self.report("memory", self.write("g.pbtxt", graph), "--gpus", "0")["devices"]
        self.assertEqual(device["resources"]["datasets"], (50 + 1) * 4 * 4)

    def test_bad_flags_are_refused(self):
        memory = ["memory", TOWERS, "--gpus", "1", "--soft"]
        for flags, saying in [
            (["--budget", "GPU=16GiBs"], "'16GiBs' is not a size"),
            (["--budget", "GPU="], "'' is not a size"),
            (["--max-batch"], "there is no budget"),
            (["--size", "nothing=1GiB"], "has no node 'nothing'"),
            (["--size", "conv1=1"], "already says that it is 9.4 KiB"),
            (["--size", "conv1"], "it has no '='"),
            (["--values-per-example", "ids=3"], "has no sparse or ragged input 'ids'"),
            (["--iterations", "many"], "not a whole number"),
            (["--concurrency", "0"], "out of range"),
            (["--reserve", "some"], "'some' is not a size"),
        ]:
            with self.subTest(flags):
                self.assert_refused(*memory, *flags, saying=saying)

    def test_a_total_that_overflows_is_a_finding(self):
        flags = ["--gpus", "0", "--batch", "1000000000", "--concurrency", "1000000"]
        report = self.report("memory", TOWERS, *flags, status=1)
        self.assertEqual([error["code"] for error in report["errors"]], ["size_overflow"])

    def test_the_flags_of_the_first_answer_settle_a_sparse_model(self):
        for graph, needed in (
            ("sparse_linear.saved_model.pb.gz", "--values-per-example tags=N"),
            ("input_pipeline.meta.gz", "--size boosts=BYTES"),
        ):
            gate = ["memory", MODELS / graph, "--gpus", "0", "--soft", "--budget", "1GiB"]
            (error,) = self.report(*gate, status=1)["errors"]
            self.assertIn(needed, error["fix"])
            flags = re.sub(r"(?<=[ =x])(N|BYTES)\b", "20", error["fix"]).split()[1:]
            self.assertEqual(self.report(*gate, *flags)["verdict"], "fits")


class Variables(CommandTest):
    def test_slots_collections_and_totals(self):
        report = self.report("variables", TOWERS, *ON_TWO_BY_TWO)
        listed = {variable["name"]: variable for variable in report["variables"]}
        self.assertEqual(listed["hidden"]["slots"], ["hidden/Momentum"])
        self.assertEqual(listed["hidden"]["collections"], ["trainable_variables", "variables"])
        self.assertEqual(listed["hidden/Momentum"]["bytes"], 8 * 8 * 64 * 512 * 4)
        total = sum(variable["bytes"] for variable in listed.values())
        for key in ("by_dtype", "by_scope", "by_device"):
            self.assertEqual(sum(group["bytes"] for group in report["totals"][key]), total)

    def test_an_unknown_size_is_null(self):
        node = {"name": "v", "op": "VariableV2", "attr": {"dtype": "string", "shape": [3]}}
        report = self.report("variables", self.write("g.json", {"node": [node]}), "--gpus", "0")
        self.assertEqual([report["totals"][key] for key in ("elements", "bytes")], [3, None])
        self.assertEqual([w["code"] for w in report["warnings"]], ["uninitialized_variable"])
