"""Records where the installed TensorFlow places testdata/control_flow, for tests without it.

usage: python tests/tensorflow/record_answers.py
"""

import gzip
import json
import tempfile

from oracle import RELEASE, Oracle
from support import TESTDATA, read_graph_def

HOST = "/job:localhost/replica:0/task:0/device:"


def main():
    graph = read_graph_def(TESTDATA / "control_flow" / "saved_model.pb")
    answers = []
    with tempfile.TemporaryDirectory() as folder:
        oracle = Oracle(folder)
        for gpus, soft in [(2, False), (2, True), (1, False), (1, True)]:
            devices = [HOST + "CPU:0", *(f"{HOST}GPU:{i}" for i in range(gpus))]
            placed = oracle.place(graph, devices, soft)
            answers.append({"gpus": gpus, "soft": soft, "devices": placed})
        oracle.close()
    path = TESTDATA / f"control_flow.{RELEASE}.json.gz"
    path.write_bytes(gzip.compress(json.dumps(answers).encode(), mtime=0))


if __name__ == "__main__":
    main()
