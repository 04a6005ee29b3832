"""Keras 3 models of the common kinds, each with a batch size."""

from collections.abc import Callable
from typing import Any

import keras
from keras import layers


class Block(layers.Layer):  # type: ignore[misc]
    """A transformer's block, as a user's own layer."""

    def __init__(self, width: int, **settings: Any) -> None:
        super().__init__(**settings)
        self.width = width
        self.attention = layers.MultiHeadAttention(4, width // 4)
        self.expand = layers.Dense(4 * width, activation="gelu")
        self.drop = layers.Dropout(0.1)
        self.contract = layers.Dense(width)
        self.norms = [layers.LayerNormalization() for _ in range(2)]

    def call(self, x: Any) -> Any:
        x = self.norms[0](x + self.attention(x, x))
        return self.norms[1](x + self.contract(self.drop(self.expand(x))))


def classifier(tokens: int, *body: Any) -> Any:
    head = layers.Dense(10, activation="softmax")
    return keras.Sequential([keras.Input((tokens,), dtype="int32"), *body, head])


def transformer() -> Any:
    blocks = [Block(256) for _ in range(4)]
    return classifier(128, layers.Embedding(8000, 256), *blocks, layers.GlobalAveragePooling1D())


def lstm() -> Any:
    """The plain loop, as the mock cannot tell what cuDNN's would reserve."""
    return classifier(100, layers.Embedding(10000, 128), layers.LSTM(256, use_cudnn=False))


def recommender() -> Any:
    hidden = layers.Dense(512, activation="relu")
    return classifier(32, layers.Embedding(500000, 64), layers.Flatten(), hidden)


def convnet() -> Any:
    stages = [
        layer
        for width in (32, 64, 128)
        for layer in (
            layers.Conv2D(width, 3, padding="same"),
            layers.BatchNormalization(),
            layers.ReLU(),
            layers.MaxPooling2D(),
        )
    ]
    head = [layers.Flatten(), layers.Dense(10, activation="softmax")]
    return keras.Sequential([keras.Input((64, 64, 3)), *stages, *head])


MODELS: dict[str, tuple[Callable[[], Any], int]] = {
    "resnet50": (lambda: keras.applications.ResNet50(weights=None), 32),
    "mobilenet_v2": (lambda: keras.applications.MobileNetV2(weights=None), 32),
    "convnet": (convnet, 256),
    "transformer": (transformer, 64),
    "lstm": (lstm, 256),
    "recommender": (recommender, 1024),
}


def compiled(name: str, policy: str, xla: bool) -> Any:
    keras.mixed_precision.set_global_policy(policy)
    model = MODELS[name][0]()
    # With a GPU, XLA is the default.
    settings = {} if xla else {"jit_compile": False}
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"], **settings)
    return model
