"""Kernels that refuse a node which places: `check` says so exactly when TensorFlow's CPU does.

oneDNN has to be off before TensorFlow is imported, so this file also runs as a program, which
writes each case's graph to a folder and runs it.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from support import PROGRAM, CommandTest
from tensorflow.python.framework import op_def_library, op_def_registry

RELEASE = ".".join(tf.__version__.split(".")[:2])


@dataclass
class Fed:
    """A placeholder, so that Grappler cannot fold the node away."""

    shape: list
    dtype: str = "float32"
    content: object = 0


@dataclass
class Window:
    """An image of 2 by 4 in each other axis. Triples are for the batch, image and channels."""

    strides: tuple = (1, 1, 1)
    dilations: tuple = (1, 1, 1)
    ksize: tuple = (1, 2, 1)
    is_channels_first: bool = False
    groups: int = 1

    def arguments(self, op):
        """Everything that the op might take, by the names that ops give it."""
        axes = 3 if "3D" in op or "Volume" in op else 2

        def lay_out(batch, image, channels):
            image = np.broadcast_to(image, axes).tolist()
            return (
                [batch, channels, *image] if self.is_channels_first else [batch, *image, channels]
            )

        image, strides, ksize = lay_out(2, 4, 4), lay_out(*self.strides), lay_out(*self.ksize)
        steps = strides if "Pool" in op else lay_out(1, self.strides[1], 1)
        result = [-(-size // step) for size, step in zip(image, steps, strict=True)]
        weights = [2] * axes + ([4, 1] if "Depthwise" in op else [4 // self.groups, 4])
        dtype = "quint8" if "Quantized" in op else "float32"
        arguments = {
            **dict.fromkeys(["input", "value", "images", "orig_input"], Fed(image, dtype)),
            **dict.fromkeys(["out_backprop", "orig_output"], Fed(result)),
            **dict.fromkeys(["input_sizes", "orig_input_shape"], image),
            **dict.fromkeys(["dilations", "rates"], lay_out(*self.dilations)),
            **dict.fromkeys(["ksize", "ksizes"], ksize),
            **{"min_input": 0.0, "max_input": 1.0, "min_filter": 0.0, "max_filter": 1.0},
            **{"args": [Fed([4])], "host_args": [], "fused_ops": ["BiasAdd"]},
            "filter": Fed([2, 2, 4] if "Dilation" in op else weights, dtype),
            "filter_sizes": weights,
            "grad": Fed(image if "GradGrad" in op else result),
            "argmax": Fed(result, "int64"),
            "include_batch_in_index": True,
            "strides": strides,
            "padding": "SAME",
        }
        if op == "_FusedConv2D":  # The other fused ops count their own.
            arguments["num_args"] = 1
        if self.is_channels_first:
            first = "NCDHW" if axes == 3 else "NCHW"
            arguments["data_format"] = "CHANNELS_FIRST" if op == "Conv" else first
        return {name: value for name, value in arguments.items() if name in parameters(op)}


def parameters(op):
    definition = op_def_registry.get(op)
    return {part.name for part in [*definition.input_arg, *definition.attr]}


def window_cases():
    convolutions = """Conv2D Conv2DBackpropFilter Conv2DBackpropInput Conv3D Conv3DBackpropFilterV2
        Conv3DBackpropInputV2 DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter
        DepthwiseConv2dNativeBackpropInput QuantizedConv2D _FusedConv2D Conv Dilation2D
        Dilation2DBackpropFilter Dilation2DBackpropInput ExtractImagePatches"""
    pools = """AvgPool AvgPool3D AvgPool3DGrad AvgPoolGrad MaxPool MaxPool3D MaxPool3DGrad
        MaxPool3DGradGrad MaxPoolGrad MaxPoolGradGrad MaxPoolGradGradV2 MaxPoolGradV2
        MaxPoolGradWithArgmax MaxPoolV2 MaxPoolWithArgmax QuantizedAvgPool QuantizedMaxPool
        ExtractVolumePatches"""
    for op in (convolutions + " " + pools).split():
        windows = [Window(strides=(1, 2, 1))]
        if "data_format" in parameters(op):
            windows.append(Window(is_channels_first=True))
        if op in pools.split():
            windows += [Window(ksize=(2, 1, 1)), Window(ksize=(1, 1, 2))]
        else:
            windows += [Window(dilations=triple) for triple in [(1, 2, 1), (1, 1, 2)]]
        # The shape functions of these reject the rest before a kernel sees them.
        if "GradGrad" not in op:
            windows.append(Window(strides=(2, 1, 1)))
        if "Pool" in op and "GradGrad" not in op:
            windows.append(Window(ksize=(1, 1, 2), strides=(1, 1, 2)))
        if "Pool" in op and "Grad" not in op:
            windows.append(Window(strides=(1, 1, 2)))
        if "Conv2" in op:
            windows.append(Window(strides=(1, (1, 2), 1)))
        if "Conv" in op and "Depthwise" not in op:
            windows.append(Window(groups=2))
        for window in windows:
            yield op, window.arguments(op) | ({"groups": window.groups} if op == "Conv" else {})

    yield "Conv", Window(dilations=(1, 2, 1)).arguments("Conv3D")
    yield "ExtractImagePatches", Window(ksize=(1, 1, 2)).arguments("ExtractImagePatches")
    for ksize in [(1, 2, 2), (1, 1, 3)]:
        yield "MaxPool", Window(ksize=ksize, strides=(1, 1, ksize[2])).arguments("MaxPool")
    explicit = {"padding": "EXPLICIT", "explicit_paddings": [0] * 8}
    yield "MaxPool", Window(ksize=(1, 1, 2), strides=(1, 1, 2)).arguments("MaxPool") | explicit
    for amount in (1, 2):
        padded = explicit | {"explicit_paddings": [0, 0, amount, 0, 0, 0, 0, 0]}
        yield "MaxPool", Window().arguments("MaxPool") | padded
        result = dict.fromkeys(["grad", "orig_output"], Fed([2, 3 + amount, 3, 4]))
        yield "MaxPoolGrad", Window().arguments("MaxPoolGrad") | padded | result
    split = {"input": Fed([2, 1, 4, 4, 4]), "filter": Fed([4, 1, 2, 2, 4])}
    split |= {"data_format": "NCHW_VECT_C", "filter_format": "OIHW_VECT_I"}
    yield "_FusedConv2D", Window().arguments("_FusedConv2D") | split
    for op in ("FractionalAvgPool", "FractionalMaxPool"):
        for ratio in ([1, 1.5, 1.5, 1], [2, 1, 1, 1], [1, 1, 1, 2]):
            yield op, {"value": Fed([4] * 4), "pooling_ratio": ratio}


def fusion_cases():
    def convolution(dtype="float32"):
        operands = {"input": Fed([2, 4, 4, 4], dtype), "filter": Fed([2, 2, 4, 4], dtype)}
        return Window().arguments("_FusedConv2D") | operands | {"args": [Fed([4], dtype)]}

    def matmul(dtype="float32"):
        matrix = Fed([4, 4], dtype)
        return {"a": matrix, "b": matrix, "args": [Fed([4], dtype)], "fused_ops": ["BiasAdd"]}

    image, vector = Fed([4] * 4), Fed([4])
    for op, arguments in [("_FusedConv2D", convolution), ("_FusedMatMul", matmul)]:
        if RELEASE != "2.14":  # Which has no such kernels.
            yield op, arguments("float16")
        yield op, arguments() | {"fused_ops": ["Relu"]}
        for activation in ("Elu", "LeakyRelu", "Relu", "Relu6", "Sigmoid", "Tanh", "GeluExact"):
            yield op, arguments() | {"fused_ops": ["BiasAdd", activation]}
    yield "_FusedMatMul", matmul("bfloat16")
    normalised = {"fused_ops": ["FusedBatchNorm", "Relu"], "args": [vector] * 4, "num_args": 4}
    yield "_FusedConv2D", convolution() | normalised
    for op in ("_FusedConv3D", "_FusedDepthwiseConv2dNative"):
        yield op, Window().arguments(op)
    statistics = dict.fromkeys(["scale", "offset", "mean", "variance"], vector)
    yield (
        "_FusedBatchNormEx",
        {"x": image, **statistics, "side_input": [], "activation_mode": "Relu"},
    )
    frozen = {"is_training": False, "data_format": "NCHW"}
    yield "FusedBatchNormV3", {"x": image, **statistics, **frozen}
    for op in ("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3"):
        saved = [name for name in parameters(op) if name.startswith("reserve")]
        arguments = {"y_backprop": image, "x": image, **dict.fromkeys(["scale", *saved], vector)}
        for change in ({}, {"is_training": True}, {"data_format": "NHWC"}):
            yield op, arguments | frozen | change
    volumes = {"y_backprop": Fed([4] * 5), "x": Fed([4] * 5), "data_format": "NCDHW"}
    yield "FusedBatchNormGradV3", arguments | frozen | volumes


def option_cases():
    image = Fed([4] * 4)
    yield "BiasAdd", {"value": image, "bias": Fed([4]), "data_format": "NCHW"}
    yield "LRN", {"input": image, "depth_radius": 9}
    for source, to in [("string", "float32"), ("int32", "string"), ("string", "string")]:
        yield "Cast", {"x": Fed([2], source, "1" if source == "string" else 1), "DstT": to}
    for option in ({"precision": 2}, {"scientific": True}, {"shortest": True}, {"fill": "x"}):
        for dtype in ("int32", "float32"):
            yield "AsString", {"input": Fed([2], dtype), **option}
    yield "AsString", {"input": Fed([2], "int32"), "fill": "0", "width": 3}
    resize = {"images": image, "grads": image, "original_image": image, "size": [8, 8]}
    for method in ("Bicubic", "Bilinear", "NearestNeighbor"):
        for op in (f"Resize{method}", f"Resize{method}Grad"):
            arguments = {name: value for name, value in resize.items() if name in parameters(op)}
            for aligns in (True, False):
                yield op, arguments | {"align_corners": aligns, "half_pixel_centers": True}
    with tf.Graph().as_default(), tf.Session() as session:
        jpeg = {
            "contents": Fed(
                [], "string", session.run(tf.io.encode_jpeg(tf.zeros([8, 8, 3], "uint8")))
            )
        }
    for op in ("DecodeBmp", "DecodeImage", "DecodeJpeg", "DecodePng"):
        yield op, jpeg | {"channels": 2}
    for option in ({"channels": 3}, {"channels": 5}, {"ratio": 2}, {"ratio": 3}):
        yield "DecodeJpeg", jpeg | option
        yield "DecodeAndCropJpeg", jpeg | option | {"crop_window": [0, 0, 2, 2]}
    whole, by_axis = (
        {"min_range": 0.0, "max_range": 1.0},
        {"min_range": [0.0] * 2, "max_range": [1.0] * 2, "axis": 1},
    )
    for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
        for option in (whole, by_axis, whole | {"round_mode": "HALF_TO_EVEN"}):
            yield "QuantizeV2", {"input": Fed([2, 2]), "T": tf.quint8, "mode": mode, **option}
        for option in (whole, by_axis, whole | {"dtype": tf.bfloat16}):
            yield "Dequantize", {"input": Fed([2, 2], "quint8"), "mode": mode, **option}
    state = {"shape": [2], "key": Fed([1], "uint64"), "counter": Fed([2], "uint64")}
    for kind in ("RandomNormal", "RandomUniform", "RandomUniformFullInt", "TruncatedNormal"):
        yield f"Stateless{kind}V2", state | {"alg": 2}
    for algorithm in (1, 2, 3):
        yield "StatelessRandomUniformIntV2", state | {"alg": algorithm, "minval": 0, "maxval": 3}


def rank_cases():
    for rank in (5, 6):
        for op in ("MirrorPad", "MirrorPadGrad"):
            yield op, {"input": Fed([3] * rank), "paddings": [[1, 0]] * rank, "mode": "REFLECT"}
        for op in ("ArgMax", "ArgMin"):
            yield op, {"input": Fed([2] * (rank + 2)), "dimension": 0}
    full, alternating, merging = [2] * 6, [2, 1] * 3, [2, 1, 2, 1, 2, 2]
    binary = """Add AddV2 DivNoNan Equal Greater GreaterEqual Less LessEqual LogicalAnd LogicalOr
        Maximum Minimum Mul NotEqual Pow RealDiv SquaredDifference Sub"""
    for op in binary.split():
        dtype = "bool" if "Logical" in op else "float32"
        yield op, {"x": Fed(full, dtype), "y": Fed(alternating, dtype)}
    yield "Mul", {"x": Fed(full), "y": Fed(merging)}
    for shape in (alternating, merging):
        yield "BroadcastTo", {"input": Fed(shape), "shape": full}


def defaults(op):
    """tf.raw_ops would fill these in, but it lacks the fused ops."""
    definition = op_def_registry.get(op)
    inferred = {name for arg in definition.input_arg for name in (arg.type_attr, arg.number_attr)}
    for attr in definition.attr:
        kind = attr.default_value.WhichOneof("value")
        if kind and attr.name not in inferred:
            value = getattr(attr.default_value, kind)
            yield attr.name, [*value.i, *value.s] if kind == "list" else value


def run_case(op, arguments, path):
    """Writes the graph, and returns TensorFlow's error, or else ""."""
    feeds = {}

    def build(value):
        if isinstance(value, list):
            return [build(item) for item in value]
        if not isinstance(value, Fed):
            return value
        tensor = tf.placeholder(value.dtype, value.shape)
        feeds[tensor] = np.full(value.shape, value.content, tensor.dtype.as_numpy_dtype)
        return tensor

    with tf.Graph().as_default() as graph, tf.Session() as session:
        built = {name: build(value) for name, value in arguments.items()}
        results = op_def_library.apply_op(op, name="node", **(dict(defaults(op)) | built))
        path.write_bytes(graph.as_graph_def().SerializeToString())
        try:
            session.run(tf.nest.flatten(results)[0], feeds)
        except tf.errors.OpError as error:
            return error.message
    return ""


def run_cases(folder):
    cases = [*window_cases(), *fusion_cases(), *option_cases(), *rank_cases()]
    answers = [
        {"case": f"{op} {arguments}", "error": run_case(op, arguments, folder / f"{index}.pb")}
        for index, (op, arguments) in enumerate(cases)
    ]
    (folder / "answers.json").write_text(json.dumps(answers))


class Refusals(CommandTest):
    def refusals(self, index):
        flags = ["--gpus", "0", "--tensorflow", RELEASE, "--format", "json"]
        command = [PROGRAM, "check", self.folder / f"{index}.pb", *flags]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        self.assertIn(done.returncode, (0, 1), done.stderr)
        findings = json.loads(done.stdout)["findings"]
        return [finding for finding in findings if finding["rule"] == "kernel_refuses"]

    def test_check_finds_what_the_cpu_refuses_and_no_more(self):
        plain = os.environ | {"TF_ENABLE_ONEDNN_OPTS": "0", "CUDA_VISIBLE_DEVICES": ""}
        command = [sys.executable, "-B", __file__, self.folder]
        done = subprocess.run(command, env=plain, capture_output=True, text=True, timeout=300)
        self.assertEqual(done.returncode, 0, done.stderr[-3000:])
        answers = json.loads((self.folder / "answers.json").read_text())
        with ThreadPoolExecutor(2) as pool:
            found = list(pool.map(self.refusals, range(len(answers))))
        for answer, refusals in zip(answers, found, strict=True):
            with self.subTest(answer["case"]):
                self.assertEqual(bool(refusals), bool(answer["error"]), refusals or answer["error"])


if __name__ == "__main__":
    run_cases(Path(sys.argv[1]))
