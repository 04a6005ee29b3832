"""Builds resnet50_fit.pb.gz. It needs TensorFlow 2.22, and the package on Python's path."""

from pathlib import Path

import graphplace
import keras

model = keras.applications.ResNet50(weights=None)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
path = Path(__file__).with_suffix(".pb.gz")
graphplace.export(model, path, train=True, precision="mixed_float16")
