"""Builds a model anew under another dtype policy. Its weights are not copied."""

from __future__ import annotations

import types
from typing import Any

from ..errors import Error
from .isolation import reachable
from .keras_objects import all_layers, is_layer, keras_of, package_of, policy_of

POLICY_CLASSES = ("DTypePolicy", "FloatDTypePolicy", "Policy")


def policy_name(setting: Any) -> Any:
    """Of the "dtype" of a layer's configuration."""
    is_policy = isinstance(setting, dict) and setting.get("class_name") in POLICY_CLASSES
    return setting["config"]["name"] if is_policy else setting


def _retyped(config: Any, old: str, new: str) -> Any:
    if isinstance(config, (list, tuple)):
        items = [_retyped(item, old, new) for item in config]
        return tuple(items) if isinstance(config, tuple) else items
    if not isinstance(config, dict):
        return config
    config = {key: _retyped(value, old, new) for key, value in config.items()}
    # Inputs and initializers have a dtype too, but only layers are trainable.
    if "trainable" in config and policy_name(config.get("dtype")) == old:
        config["dtype"] = new
    return config


def _own_objects(model: Any) -> dict[str, Any]:
    """The user's classes and functions in the model, which Keras cannot find by their names."""
    found: list[Any] = []
    for each in reachable([model]):
        if package_of(each) and hasattr(each, "__dict__"):
            functions = [v for v in vars(each).values() if isinstance(v, types.FunctionType)]
            found += [type(each), *functions]
    keras = keras_of(model)
    own = [each for each in found if not str(each.__module__).startswith(keras.__name__ + ".")]
    return {keras.utils.get_registered_name(each): each for each in own}


class _Rebuilder:
    def __init__(self, model: Any, policy: str) -> None:
        self.keras = keras_of(model)
        self.old, self.new = policy_of(model), policy
        self.rebuilt: dict[int, Any] = {}

    def layer(self, layer: Any) -> Any:
        if id(layer) not in self.rebuilt:
            self.rebuilt[id(layer)] = self._rebuild(layer)
        return self.rebuilt[id(layer)]

    def _rebuild(self, layer: Any) -> Any:
        keras = self.keras
        # A lookup's vocabulary is not in its configuration, and no policy bears on it.
        if not is_layer(layer) or hasattr(layer, "get_vocabulary"):
            return layer
        if type(layer).__name__ in ("Functional", "Sequential"):
            return keras.models.clone_model(layer, clone_function=self.layer)
        if type(layer) is keras.layers.Lambda:
            # Saving its function would lose that function's globals.
            config = _retyped(keras.layers.Layer.get_config(layer), self.old, self.new)
            kept = {"mask": layer.mask, "arguments": layer.arguments}
            return keras.layers.Lambda(layer.function, layer._output_shape, **kept, **config)
        return type(layer).from_config(_retyped(layer.get_config(), self.old, self.new))


def rebuild(model: Any, policy: str) -> Any:
    """Call it under that global policy. Layers that were given a policy of their own keep it."""
    keras = keras_of(model)
    with keras.utils.custom_object_scope(_own_objects(model)):
        return _Rebuilder(model, policy).layer(model)


def copy_settings(model: Any, rebuilt: Any) -> None:
    """A configuration does not say what a custom layer's inner layers are called, or if frozen."""
    before, after = all_layers(model), all_layers(rebuilt)
    if [type(layer) for layer in before] == [type(layer) for layer in after]:
        for old, new in zip(before, after):
            new.trainable = old.trainable
            vars(new)["name" if "name" in vars(new) else "_name"] = old.name


def require_same_weights(model: Any, rebuilt: Any) -> None:
    """A configuration leaves out what was done to a model after it was made."""

    def shapes(each: Any) -> list[tuple[int, ...]]:
        return sorted(tuple(weight.shape) for weight in each.trainable_weights)

    if model.built and model.weights and rebuilt.built and shapes(model) != shapes(rebuilt):
        raise Error(
            f"'{model.name}' has other trainable weights when it is rebuilt from its get_config",
            "build it after keras.mixed_precision.set_global_policy, and leave out the precision",
        )


def fresh_optimizer(optimizer: Any) -> Any:
    """One that is tied to no variables, and that `compile` may wrap for loss scaling."""
    inner = getattr(optimizer, "inner_optimizer", optimizer)
    if isinstance(inner, str):
        return inner
    keras = keras_of(inner)
    config = inner.get_config()
    # A schedule of the user's could not be read back, and only changes a scalar.
    rate = getattr(inner, "_learning_rate", None)
    if isinstance(rate, keras.optimizers.schedules.LearningRateSchedule):
        config["learning_rate"] = rate
    return type(inner).from_config(config)
