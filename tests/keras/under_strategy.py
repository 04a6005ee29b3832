"""Exports a training step under a strategy. Each needs a process of its own.

usage: under_strategy.py mirrored|servers FOLDER
"""

import os
import sys

from test_package import graphplace, layers, mlp
from traces import make_strategy

strategy, cluster = make_strategy(sys.argv[1])
with strategy.scope():
    model = mlp(layers.BatchNormalization(name="norm"), metrics=["accuracy"])
for policy in ("float32", "mixed_float16"):
    graphplace.export(model, f"{sys.argv[2]}/{policy}.pb", train=True, precision=policy)
graphplace.export(model, f"{sys.argv[2]}/predict.pb")
# Servers cannot be stopped.
os._exit(0)
