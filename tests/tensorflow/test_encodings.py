"""Binary, JSON and text, held against TensorFlow's own parsers and printers."""

import numpy
import tensorflow as tf
from google.protobuf import json_format, text_format
from support import MODELS, SHARED, TESTDATA, TOWERS, CommandTest
from tensorflow.core.framework import graph_pb2
from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2

MESSAGES = {
    "GraphDef": graph_pb2.GraphDef,
    "MetaGraph": meta_graph_pb2.MetaGraphDef,
    "SavedModel": saved_model_pb2.SavedModel,
}


def public_binaries():
    files = [*SHARED.glob("public/*/*.pb"), *SHARED.glob("public/*/*.meta")]
    return sorted([*files, *SHARED.glob("public/*/*tfevents*")])


class Encodings(CommandTest):
    def assert_same(self, actual, expected):
        # Not with ==, for which NaN differs from itself and -0 is 0. Text looks inside an Any.
        spellings = (lambda m: m.SerializeToString(deterministic=True), text_format.MessageToString)
        self.assertTrue(any(spell(actual) == spell(expected) for spell in spellings))

    def round_trip(self, path):
        kind = MESSAGES[self.report("convert", path, "0.pb")["graph"]["container"]]
        read = lambda name: kind.FromString((self.folder / name).read_bytes())  # noqa: E731
        if "session-bundle" in str(path):
            self.assert_refused("convert", path, "1.json", saying="tensorflow.serving.Signatures")
            self.run_program("convert", path, "whole.pbtxt")
            self.assert_same(
                text_format.Parse((self.folder / "whole.pbtxt").read_text(), kind()), read("0.pb")
            )
            self.run_program("convert", path, "less.json", "--drop-unknown")
            self.run_program("convert", "less.json", "0.pb")
        original = read("0.pb")

        for source, target in (("0.pb", "1.json"), ("1.json", "2.pbtxt"), ("2.pbtxt", "3.pb")):
            self.run_program("convert", source, target)
        self.assert_same(read("3.pb"), original)
        for parse, name in ((json_format.Parse, "1.json"), (text_format.Parse, "2.pbtxt")):
            self.assert_same(parse((self.folder / name).read_text(), kind()), original)
        for spell in (json_format.MessageToJson, text_format.MessageToString):
            self.run_program("convert", self.write("theirs", spell(original)), "4.pb")
            self.assert_same(read("4.pb"), original)

    def test_round_trips(self):
        own = [TOWERS, TESTDATA / "op_sampler.pb.gz", TESTDATA / "control_flow/saved_model.pb"]
        own += [MODELS / "lstm.meta.gz", MODELS / "input_pipeline.meta.gz", *MODELS.glob("*.pb.gz")]
        for path in [*own, *public_binaries()]:
            with self.subTest(path):
                self.round_trip(path)

    def test_the_ends_of_the_floats(self):
        with tf.Graph().as_default() as graph:
            for dtype in (numpy.float32, numpy.float64):
                info = numpy.finfo(dtype)
                ends = (info.max, info.min, info.tiny, info.smallest_subnormal, -0.0, 0.1)
                for value in (*ends, numpy.inf, -numpy.inf, numpy.nan):
                    tf.constant(dtype(value))
            tf.nn.leaky_relu(1.0, alpha=-0.0)
        self.round_trip(self.write("ends.pb", graph.as_graph_def().SerializeToString()))
