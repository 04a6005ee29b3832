"""The log of a real run, against our placement of its graph."""

import os
import subprocess
import sys

import tensorflow as tf
from support import CommandTest

RELEASE = ".".join(tf.__version__.split(".")[:2])

# TensorFlow's C++ prints the log, so the job needs a process of its own.
JOB = """
import tensorflow as tf
v1 = tf.compat.v1
v1.disable_eager_execution()
with tf.device("/cpu:1"):
    w = v1.get_variable("w", [4, 4])
rows = tf.data.Dataset.range(9).map(lambda i: tf.ones([2, 4]) * tf.cast(i, tf.float32))
y = tf.function(lambda a: tf.nn.relu(a) * 2)(v1.data.make_one_shot_iterator(rows).get_next() @ w)
with tf.device("/cpu:1"):
    y = tf.cond(tf.reduce_sum(y) > 0, lambda: y, lambda: -y)
y = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * 2), [0, y])[1]
train = v1.train.AdamOptimizer().minimize(tf.reduce_sum(y))
start = v1.global_variables_initializer()
v1.train.Saver().export_meta_graph("model.meta")
config = v1.ConfigProto(device_count={"CPU": 2, "GPU": 0}, log_device_placement=True)
with v1.Session(config=config) as session:
    session.run(start)
    session.run(train)
"""


class PlacementLog(CommandTest):
    def test_a_run_on_two_cpus_diffs_clean(self):
        self.write("job.py", JOB)
        environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "0"}
        options = {"cwd": self.folder, "env": environment, "capture_output": True, "check": True}
        done = subprocess.run([sys.executable, "job.py"], **options)
        for log in (done.stdout, done.stderr, done.stderr + done.stdout):
            sides = ["diff", "model.meta", self.write("run.log", log), "--tensorflow", RELEASE]
            report = self.report(*sides)
            self.assertEqual(report["findings"], [])
            self.assertEqual(len(report["new"]["cluster"]), 2)
            self.assertGreater(report["new"]["node_count"], 200)
        wrong = self.report(*sides, "--plan", self.write("p", {"clear_devices": True}), status=1)
        self.assertIn("w", [each["name"] for each in wrong["moved"]])
