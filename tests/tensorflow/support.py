"""The command-line tests' harness, and TensorFlow's own readers."""

import sys
from pathlib import Path

from tensorflow.core.protobuf import saved_model_pb2

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
from harness import MODELS, PROGRAM, SHARED, TESTDATA, TOWERS, CommandTest  # noqa: E402

__all__ = ["MODELS", "PROGRAM", "SHARED", "TESTDATA", "TOWERS", "CommandTest", "read_graph_def"]


def read_graph_def(saved_model):
    model = saved_model_pb2.SavedModel.FromString(Path(saved_model).read_bytes())
    return model.meta_graphs[0].graph_def
