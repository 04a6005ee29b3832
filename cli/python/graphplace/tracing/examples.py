"""The shapes and dtypes of one batch, with its size left open."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from .._program import shape_text
from ..errors import Error
from .keras_objects import all_layers, is_keras_3, keras_of

GIVE_AN_EXAMPLE = "in Python, pass example=(x, y): a batch as fit takes it, or its tf.TensorSpecs"


def node_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_./-]", "_", text).lstrip("_./-") or "unnamed"


def _spec_of(value: Any) -> Any:
    if hasattr(value, "type_spec") and not isinstance(value.type_spec, tf.TensorSpec):
        return value.type_spec
    if getattr(value, "sparse", False) is True:
        return tf.SparseTensorSpec(value.shape, value.dtype)
    if getattr(value, "ragged", False) is True:
        return tf.RaggedTensorSpec(value.shape, value.dtype, ragged_rank=value.ragged_rank)
    return tf.TensorSpec(value.shape, value.dtype)


def opened(spec: Any) -> Any:
    """With its batch left open."""
    if not isinstance(spec, tf.TypeSpec) or not getattr(spec, "shape", tf.TensorShape([])).rank:
        return spec
    return spec._unbatch()._batch(None)


def specs_of_example(example: Any, as_fit_casts: bool) -> Any:
    """Of arrays, tensors, specs or a batched dataset. Only a spec keeps its batch size."""

    def spec(value: Any) -> Any:
        if isinstance(value, tf.TypeSpec) or not hasattr(value, "shape"):
            return value
        if not tf.is_tensor(value):
            value = tf.convert_to_tensor(value[:1] if value.ndim else value)
            if as_fit_casts and value.dtype.is_floating:
                value = tf.cast(value, "float32")
        return opened(tf.type_spec_from_value(value))

    if isinstance(example, tf.data.Dataset):
        return tf.nest.map_structure(opened, example.element_spec)
    return tf.nest.map_structure(spec, example)


def named(specs: Any, names: Sequence[str], shapes: Mapping[str, Sequence[int | None]]) -> Any:
    """Names the specs in their flat order, and fills in the sizes that --input gives."""

    def rename(spec: Any, name: str) -> Any:
        if not isinstance(spec, tf.TensorSpec):
            return spec
        given = tf.TensorShape([None, *shapes[name][1:]] if shapes.get(name) else None)
        # The program refuses a shape that does not agree.
        agrees = spec.shape.is_compatible_with(given)
        return tf.TensorSpec(
            spec.shape.merge_with(given) if agrees else spec.shape, spec.dtype, node_name(name)
        )

    flat = [rename(spec, name) for spec, name in zip(tf.nest.flatten(specs), names)]
    return tf.nest.pack_sequence_as(specs, flat)


def default_names(specs: Any, stem: str) -> list[str]:
    paths = tf.__internal__.nest.yield_flat_paths(specs)
    return ["_".join(map(str, (stem, *path))) for path in paths]


def _symbolic(model: Any, side: str) -> Any:
    """A functional model's "inputs" or "outputs", in the structure that it was made with."""
    graph = getattr(model, "_functional", None) or model
    return getattr(graph, f"_{side}_struct", getattr(graph, f"_nested_{side}", None))


def input_name(tensor: Any) -> str:
    return tensor._keras_history[0].name


def _is_declared(model: Any) -> bool:
    """A Sequential that was given no Input makes one of its first call, with that call's batch."""
    inputs = tf.nest.flatten(_symbolic(model, "inputs"))
    if inputs[0] is None:
        return False
    keras = keras_of(model)
    if not is_keras_3(keras):
        return getattr(model, "_has_explicit_input_shape", True)
    is_unnamed = re.fullmatch(r"input_layer(_\d+)?", input_name(inputs[0]))
    return not (isinstance(model, keras.Sequential) and is_unnamed and inputs[0].shape[0])


def _input_names(specs: Any) -> list[str]:
    names = default_names(specs, "input")
    return [name.removeprefix("input_") for name in names] if isinstance(specs, Mapping) else names


def inputs_of(model: Any, shapes: Mapping[str, Sequence[int | None]]) -> Any:
    inputs = _symbolic(model, "inputs")
    if inputs is None:
        specs = _inputs_at_build(model)
    else:
        # An Input's batch_size gives way to --batch.
        specs = tf.nest.map_structure(lambda x: opened(_spec_of(x)), inputs)
    if _is_declared(model):
        return named(specs, [input_name(tensor) for tensor in tf.nest.flatten(inputs)], shapes)
    given = [name for name in shapes if not name.endswith("target")]
    for name in list(inspect.signature(model.call).parameters)[1:]:
        if name in given and name not in _input_names(specs):
            raise Error(
                f"fit and predict give '{model.name}' only its first argument, and not '{name}'",
                "pass the tf.function that calls it",
            )
    if specs is None and len(given) != 1:
        raise Error(
            f"the inputs of '{model.name}' are not known, as Keras has recorded no call of it",
            f"give its only one with --input NAME=Bx224x224x3, or {GIVE_AN_EXAMPLE}",
        )
    specs = tf.TensorSpec(None) if specs is None else specs
    flat = tf.nest.flatten(specs)
    names = given if len(given) == len(flat) == 1 else _input_names(specs)
    # A first call often only builds the model, on a small sample.
    flat = [
        tf.TensorSpec(None, spec.dtype) if name in shapes else spec
        for spec, name in zip(flat, names)
    ]
    return named(tf.nest.pack_sequence_as(specs, flat), names, shapes)


def sizes_of_first_call(model: Any, shapes: Mapping[str, Sequence[int | None]]) -> list[str]:
    """The inputs whose sizes neither the model nor `shapes` states, each as "input=Bx8x8x3"."""
    given = set(map(node_name, shapes))
    return [
        f"{spec.name}={shape_text(spec.shape)}"
        for spec in ([] if _is_declared(model) else tf.nest.flatten(inputs_of(model, shapes)))
        if isinstance(spec, tf.TensorSpec) and spec.name not in given and spec.shape.rank != 1
    ]


def with_fixed_batch(model: Any, specs: Any, shapes: Mapping[str, Sequence[int | None]]) -> Any:
    """That of a layer which keeps a state for each sample, or else one that --input gives."""
    stateful = [layer for layer in all_layers(model) if getattr(layer, "stateful", False)]
    states = tf.nest.flatten([getattr(layer, "states", None) for layer in stateful])
    sizes = [state.shape[0] for state in states if state is not None]
    batch = next(filter(None, sizes + [shape[0] for shape in shapes.values() if shape]), None)

    def fixed(spec: Any) -> Any:
        if batch is None or not isinstance(spec, tf.TensorSpec) or not spec.shape.rank:
            return spec
        return tf.TensorSpec([spec.shape[0] or batch, *spec.shape[1:]], spec.dtype, spec.name)

    return tf.nest.map_structure(fixed, specs)


def _inputs_at_build(model: Any) -> Any:
    """Keras 3 remembers the shapes of a subclassed model's first call, but not their dtypes."""

    def spec(shape: Any) -> Any:
        if isinstance(shape, Mapping):
            return {key: spec(each) for key, each in shape.items()}
        if all(size is None or isinstance(size, int) for size in shape):
            return tf.TensorSpec([None, *shape[1:]])
        return [spec(each) for each in shape]

    if not is_keras_3(keras_of(model)):
        return model.save_spec() and model.save_spec()[0][0]
    shapes = model._build_shapes_dict
    return spec(next(iter(shapes.values()))) if shapes else None


def outputs_of(model: Any, inputs: Any) -> Any:
    """It also builds a model that has never been called."""
    outputs, declared = _symbolic(model, "outputs"), _symbolic(model, "inputs")

    def shapes(tensors: Any) -> list[Any]:
        return [tuple(tensor.shape) for tensor in tf.nest.flatten(tensors)]

    if outputs is None or shapes(declared) != shapes(inputs):
        call = tf.function(lambda x: model(x), autograph=not is_keras_3(keras_of(model)))
        outputs = call.get_concrete_function(inputs).structured_outputs
    return tf.nest.map_structure(lambda y: None if y is None else _spec_of(y), outputs)


def _accepts(loss: Any, target: Any, output: Any) -> bool:
    def sized(spec: Any) -> Any:
        # With open sizes, more shapes would seem to agree.
        return tf.TensorSpec([size or 7 for size in spec.shape], spec.dtype)

    try:
        tf.function(lambda *pair: loss(*pair)).get_concrete_function(sized(target), sized(output))
    except Exception:
        return False
    return True


def _target_of(loss: Any, output: Any) -> Any:
    """Like the output, or else the number of a class."""
    alike, labels = tf.TensorSpec(output.shape), tf.TensorSpec(output.shape[:-1], "int32")
    name = loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
    if "sparse" in name.lower():
        return labels
    if callable(loss) and not _accepts(loss, alike, tf.TensorSpec(output.shape)):
        return labels
    return alike


def guess_targets(model: Any, outputs: Any, shapes: Mapping[str, Sequence[int | None]]) -> Any:
    """The targets that the step may take, likeliest first. None stands for no target."""
    loss, flat = getattr(model, "loss", None), tf.nest.flatten(outputs)
    names = getattr(model, "output_names", None) or default_names(outputs, "output")

    def targets(losses: list[Any]) -> Any:
        if len(losses) != len(flat) or None in flat:
            raise Error(
                f"the targets of '{model.name}' do not follow from its loss", GIVE_AN_EXAMPLE
            )
        specs, stems = [], ["target"] if len(flat) == 1 else [f"{name}_target" for name in names]
        for output, each, stem in zip(flat, losses, stems):
            spec, given = _target_of(each, output), shapes.get(stem)
            specs.append(spec if given is None else tf.TensorSpec([None, *given[1:]], spec.dtype))
        return named(tf.nest.pack_sequence_as(outputs, specs), stems, {})

    if not loss:
        # It adds its own losses, or has a train_step of its own.
        return [None, targets(["mse"]), targets(["sparse"])] if len(flat) == 1 else [None]
    if isinstance(loss, Mapping):
        keys = sorted(outputs) if isinstance(outputs, Mapping) else names
        return [targets([loss.get(key) for key in keys])]
    return [targets(tf.nest.flatten(loss) if tf.nest.is_nested(loss) else [loss] * len(flat))]


def batch_of_example(model: Any, example: Any, shapes: Mapping[str, Sequence[int | None]]) -> Any:
    """As a tuple of x and, if they are given, y and the samples' weights."""
    specs = specs_of_example(example, as_fit_casts=True)
    parts = specs if isinstance(specs, tuple) else (specs,)
    names = [default_names(*pair) for pair in zip(parts, ("input", "target", "sample_weight"))]
    declared = getattr(model, "inputs", None) or []
    if isinstance(parts[0], Mapping):
        names[0] = _input_names(parts[0])
    elif len(declared) == len(names[0]):
        names[0] = [input_name(tensor) for tensor in declared]
    return tuple(named(part, own, shapes) for part, own in zip(parts, names))
