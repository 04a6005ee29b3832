"""Models that were built under a strategy, on a machine without GPUs."""

import os
import re
import subprocess
import sys
from pathlib import Path

from test_package import ROOT, CommandTest, by_name, codes, graphplace
from traces import free_address

TRAINABLE = 65 * 256 + 2 * 256 + 257 * 10
PARAMETERS = TRAINABLE + 2 * 256


class Strategies(CommandTest):
    def steps(self, kind):
        script = Path(__file__).with_name("under_strategy.py")
        subprocess.run([sys.executable, "-B", script, kind, self.folder], check=True, timeout=300)
        self.assertTrue(graphplace.memory(self.folder / "predict.pb", batch=1024, gpu="t4"))
        for policy in ("float32", "mixed_float16"):
            result = graphplace.memory(self.folder / f"{policy}.pb", batch=1024, gpu="t4")
            self.assertEqual(result.verdict, "fits")
            self.assertLessEqual(set(codes(result)), {"ps_imbalance"})
            self.assertEqual((result.parameters, result.xla), (PARAMETERS, False))
            yield result

    def test_each_mirror_has_all_the_variables_and_half_of_the_batch(self):
        for result in self.steps("mirrored"):
            gpus = result.devices[:2]
            self.assertEqual([gpu.device[-5:] for gpu in gpus], ["GPU:0", "GPU:1"])
            for gpu in gpus:
                self.assertEqual(gpu.variables.slots, 2 * 4 * TRAINABLE)
                self.assertAlmostEqual(gpu.variables.weights, 4 * PARAMETERS, delta=64)
                self.assertIn([512, 256], [tensor.shape for tensor in gpu.largest_tensors])
            self.assertEqual(by_name(result)["head"].flops, 3 * 2 * 1024 * 256 * 10)

    def test_servers_hold_the_variables_and_a_worker_computes(self):
        for result in self.steps("servers"):
            servers = [each for each in result.devices if each.device.startswith("/job:ps")]
            self.assertEqual(len(servers), 2)
            self.assertEqual(sum(each.variables.slots for each in servers), 2 * 4 * TRAINABLE)
            hidden = by_name(result)["hidden"]
            self.assertEqual(hidden.device, "/job:worker/replica:0/task:0/device:GPU:0")
            self.assertRegex(hidden.variable_devices[0], "^/job:ps")
            self.assertEqual(result.devices[0].variable_bytes, 0)


class Guide(CommandTest):
    def test_its_scripts_run(self):
        guide = (ROOT / "docs/guides/keras.md").read_text()
        code = "".join(re.findall(r"^```python\n(.*?)^```", guide, re.DOTALL | re.MULTILINE))
        # Its ports may be taken, and its servers cannot be stopped.
        code = re.sub(r"2400\d", lambda _: free_address().rpartition(":")[2], code)
        scripts = code.split("import graphplace\n")[1:]
        self.assertEqual(len(scripts), 3)
        environment = {**os.environ, "PYTHONPATH": str(ROOT / "cli/python")}
        for script in scripts:
            whole = f"import graphplace, os\n{script}os._exit(0)"
            command = [sys.executable, "-B", "-u", "-c", whole]
            output = subprocess.check_output(command, cwd=self.folder, env=environment, timeout=300)
            self.assertIn(b"fits", output)
