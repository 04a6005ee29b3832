"""Whole models, deployed and trained in TensorFlow."""

import numpy
import tensorflow as tf
from deployed import DeploymentTest, random_feeds
from support import MODELS
from test_running import exact_config, free_address

CONVNET = MODELS / "convnet.meta.gz"


class WholeModels(DeploymentTest):
    def test_convnet_takes_the_same_steps(self):
        ways = ({}, {"variables": "mirrored"}, {"cache_variables": True})
        for clones, batch in ((2, 8), (4, 7)):
            for way in ways:
                with self.subTest(clones=clones, **way):
                    _, error = self.assert_same_steps(
                        CONVNET, batch, ["total_loss:0"], num_clones=clones, **way
                    )
                    print(f"convnet, {clones} clones, {way}: {error:.1e}")

    def test_lstm_takes_the_same_steps(self):
        _, error = self.assert_same_steps(MODELS / "lstm.meta.gz", 5, num_clones=2)
        print(f"lstm, 2 clones: {error:.1e}")

    def test_the_others_lower_their_loss(self):
        for name, batch in (("mlp", 16), ("transformer", 4), ("resnet", 2)):
            with self.subTest(name):
                deployed = self.open(self.deploy(MODELS / f"{name}.meta.gz", num_clones=2))
                deployed.run([each.initializer for each in deployed.local_variables.values()])
                feeds = random_feeds(deployed.graph, batch, 0, classes=2)
                losses = [deployed.run(["total_loss:0", "train"], feeds)[0] for _ in range(3)]
                self.assertLess(min(losses[1:]), losses[0])
                print(f"{name}, 2 clones: loss", *(f"{each:.3f}" for each in losses))

    def test_a_cluster_trains_two_clones_with_soft_placement_off(self):
        jobs = {"ps": [free_address(), free_address()], "worker": [free_address()]}
        servers = [
            tf.distribute.Server(jobs, job, task, config=exact_config())
            for job, task in (("ps", 0), ("ps", 1), ("worker", 0))
        ]
        original = self.open(CONVNET)
        start = original.values()
        batches = [random_feeds(original.graph, 6, step) for step in range(3)]
        for feeds in batches:
            original.run("train", feeds)
        for variables in ("shared", "mirrored"):
            path = self.deploy(
                CONVNET, num_clones=2, num_ps_tasks=2, clone_on_cpu=True, variables=variables
            )
            deployed = self.open(path, servers[2].target, exact_config())
            devices = {each.device for each in deployed.variables.values()}
            self.assertEqual(devices, {f"/job:ps/replica:0/task:{k}/device:CPU:0" for k in (0, 1)})
            deployed.load(start)
            for feeds in batches:
                deployed.run("train", feeds)
            if variables == "mirrored":
                numpy.testing.assert_equal(
                    {name: value for name, value in deployed.values().items() if value.ndim},
                    {name: value for name, value in start.items() if value.ndim},
                )
                deployed.run("average_mirrors")
            self.assert_close(deployed.values(), original.values())
