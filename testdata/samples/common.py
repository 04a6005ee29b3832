"""What the samples share."""

from dataclasses import dataclass, field
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.framework import op_def_library

Tensors = list[Any]


@dataclass
class Sampler:
    """The inputs of the graph, and the results whose shapes are recorded."""

    images: Any  # [batch, 11, 9, 4]
    rows: Any  # [batch, 8]
    ids: Any  # [batch]
    results: Tensors = field(default_factory=list)
    # By a result's name, the axes whose sizes depend on data.
    open_axes: dict[str, tuple[int, ...]] = field(default_factory=dict)

    @property
    def batch(self) -> Any:
        return tf.shape(self.rows)[0]

    def add(self, *results: Any) -> None:
        self.results += tf.nest.flatten(results)

    def add_with_gradients(self, *results: Any) -> None:
        sources = [self.images, self.rows, *tf.trainable_variables()]
        for result in tf.nest.flatten(results):
            seed = tf.ones_like(result)
            gradients = tf.gradients(result, sources, seed)
            self.add(result, [tf.convert_to_tensor(g) for g in gradients if g is not None])

    def add_open(self, result: Any, *axes: int) -> None:
        self.open_axes[result.name] = axes
        self.add(result)

    def add_values(self, *results: Any) -> None:
        """Turns the values of small integer tensors into the sizes of an empty tensor."""
        for result in tf.nest.flatten(results):
            sizes = tf.cast(tf.reshape(result, [-1]), tf.int32)
            self.add(result, tf.fill(tf.concat([[0], sizes], 0), 0.0))


def weights(*shape: int) -> Any:
    return tf.Variable(tf.ones(shape))


def raw(op: str, *inputs: Any, **attrs: Any) -> Any:
    """Any registered op, even a private one, with its inputs in order."""
    definition = tf.get_default_graph().op_def_for_type(op)
    arguments = definition.input_arg
    inferred = {name for a in arguments for name in (a.type_attr, a.type_list_attr, a.number_attr)}
    # None asks for the default.
    attrs = {a.name: None for a in definition.attr if a.name not in inferred} | attrs
    tensors = {a.name: tensor for a, tensor in zip(arguments, inputs, strict=True)}
    return op_def_library.apply_op(op, name=op.lstrip("_"), **tensors, **attrs)
