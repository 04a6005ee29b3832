"""What a tf.distribute strategy means for the trace: its devices, and how a batch reaches them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import tensorflow as tf
from tensorflow.python.distribute.values import PerReplica

from ..errors import Error


class Layout:
    """The devices of a job that runs under this strategy, with a GPU for each replica."""

    def __init__(self, strategy: Any) -> None:
        self.strategy = strategy
        self.name = None if type(strategy).__name__.startswith("_") else type(strategy).__name__
        if self.name and "TPU" in self.name:
            raise Error(f"{self.name} runs on no GPU", "build the model outside its scope")
        self.has_servers = isinstance(strategy, tf.distribute.ParameterServerStrategy)
        self.name = "ParameterServerStrategy" if self.has_servers else self.name
        is_local = self.name is not None and not self.has_servers
        self.replicas: tuple[str, ...] = strategy.extended.worker_devices if is_local else ()
        specs = [tf.DeviceSpec.from_string(device) for device in self.replicas]
        # Without GPUs, people try a strategy on logical CPUs, which stand for them.
        self.stands_in = bool(specs) and all(spec.device_type == "CPU" for spec in specs)
        self.gpus = max((spec.device_index + 1 for spec in specs), default=1)
        self.jobs: dict[str, int] = {}
        if self.has_servers:
            cluster = strategy._cluster_resolver.cluster_spec()
            self.jobs = {job: cluster.num_tasks(job) for job in ("ps", "worker")}
            self.stands_in = strategy.extended._num_gpus_per_worker == 0
            self.gpus = max(strategy.extended._num_gpus_per_worker, 1)

    def facts(self) -> dict[str, Any]:
        return {"strategy": self.name, "gpus": self.gpus, "jobs": self.jobs}

    def on_gpu(self, device: str) -> str:
        """The request that the same op makes on a machine with GPUs."""
        spec = tf.DeviceSpec.from_string(device)
        if self.has_servers:
            is_workers = self.stands_in and device == "/device:CPU:0"
            return "/device:GPU:0" if is_workers else "" if spec.job == "chief" else device
        # Only a strategy's and a variable's own devices are written in full.
        if spec.job is None:
            return device
        if spec.device_type != "CPU" or self.stands_in:
            return f"/device:GPU:{spec.device_index}"
        return "/device:CPU:0" if tf.config.experimental.get_visible_devices("GPU") else ""

    def spread(self, batch: Any) -> Any:
        """Splits it among the replicas, as `fit` does."""
        if len(self.replicas) < 2:
            return batch

        def split(tensor: Any) -> Any:
            with tf.device("/device:CPU:0"), tf.name_scope("inputs/"):
                parts = tf.split(tensor, len(self.replicas))
            return PerReplica([_copied(*pair) for pair in zip(parts, self.replicas)])

        return tf.nest.map_structure(split, batch)

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if self.name and tf.distribute.get_strategy() is not self.strategy:
                stack.enter_context(self.strategy.scope())
            extended = self.strategy.extended
            if self.stands_in and len(self.replicas) > 1 and extended._cross_device_ops is None:
                # GPUs sum their gradients in one packed copy, and CPUs one by one.
                nccl = tf.distribute.NcclAllReduce()
                stack.enter_context(mock.patch.object(extended, "_cross_device_ops", nccl))
            yield


def _copied(tensor: Any, device: str) -> Any:
    with tf.device(device), tf.name_scope("inputs/"):
        return tf.identity(tensor)
