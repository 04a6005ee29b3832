"""The step that `fit` or `predict` runs."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from ..errors import Error
from . import Request, examples, gpu, graph_file, isolation, names, precision
from .failures import explained, quietly
from .keras_objects import global_policy, is_compiled, is_keras_3, keras_of, policy_of
from .strategies import Layout

XLA_ASSUMED = {
    "code": "xla_assumed",
    "message": "the step is counted with XLA, as by default; without a GPU, Keras forgets "
    "whether it was given jit_compile=False",
    "fix": "pass xla=False if it was, or import graphplace before compiling the model",
}
XLA_REFUSED = {
    "code": "xla_refused",
    "message": "the step is counted without XLA, which Keras turns off for cuDNN's recurrent "
    "layers, lookups, some image augmentations and several replicas",
    "fix": "none is needed; for an LSTM or a GRU, use_cudnn=False allows XLA",
}
XLA_OFF_IN_FILE = {
    "code": "xla_off_in_file",
    "message": "the step is counted without XLA, as it runs once this file is loaded: the file "
    "has jit_compile=False, which Keras also saves if it has no GPU",
    "fix": "add --xla if the job compiles the model itself, or --no-xla to confirm",
}
RUNS_EAGERLY = {
    "code": "runs_eagerly",
    "message": "the step is counted as a graph; with run_eagerly=True it may take more memory",
    "fix": "compile without run_eagerly",
}


def _overrides(model: Any, method: str) -> bool:
    owner = next(kind for kind in type(model).__mro__ if method in vars(kind))
    return not owner.__module__.startswith(keras_of(model).__name__ + ".")


def _require_supported(model: Any, request: Request) -> None:
    keras = keras_of(model)
    if is_keras_3(keras) and keras.backend.backend() != "tensorflow":
        raise Error(
            f"'{model.name}' runs on Keras's {keras.backend.backend()} back end",
            "set KERAS_BACKEND=tensorflow, or save it and name the .keras file",
        )
    if not request.train and (request.optimizer is not None or request.loss is not None):
        raise Error("only training has an optimizer and a loss", "add train=True")
    has_optimizer = request.optimizer is not None or getattr(model, "optimizer", None) is not None
    has_loss = request.loss is not None or is_compiled(model) or _overrides(model, "train_step")
    if request.train and not (has_optimizer and has_loss):
        raise Error(
            f"'{model.name}' is not compiled, so its optimizer and loss are not known",
            "compile it, or pass optimizer= and loss= (on the command line, --optimizer adam "
            "--loss sparse_categorical_crossentropy)",
        )


def _compile(model: Any, original: Any, request: Request) -> None:
    """Gives `model` the settings of `original`, but for those that the request replaces."""
    config = getattr(original, "_compile_config", None)
    settings = dict(config.config) if is_compiled(original) and config else {}
    optimizer = original.optimizer if request.optimizer is None else request.optimizer
    settings["optimizer"] = precision.fresh_optimizer(optimizer)
    if request.loss is not None:
        settings["loss"] = request.loss
    fix = "check the optimizer and the loss"
    if _overrides(model, "compile"):
        fix = "it has its own compile, so call that, and pass no precision, optimizer or loss"
    with explained(f"'{model.name}' cannot be compiled", fix):
        model.compile(**settings)


def _concrete_step(model: Any, batch: Any, trains: bool, xla: bool, layout: Layout) -> Any:
    has_ops = is_keras_3(keras_of(model))
    if trains and has_ops and (layout.name or not _overrides(model, "train_step")):
        # A step that makes variables is traced twice, and within a replica it can make none.
        model._symbolic_build(data_batch=batch)

    def step(data: Any) -> Any:
        run = model.train_step if trains else model.predict_step
        results = layout.strategy.run(run, args=(layout.spread(data),))
        return layout.strategy.experimental_local_results(results)

    # Keras 3 runs its steps without AutoGraph.
    function = tf.function(step, jit_compile=xla, autograph=not has_ops)
    is_bare = len(batch) == 1 and not isinstance(batch[0], (list, tuple))
    return function.get_concrete_function(batch[0] if is_bare else batch)


def _trace_batch(
    model: Any, batch: Any, request: Request, layout: Layout, facts: dict[str, Any]
) -> bytes:
    with isolation.unchanged(model), isolation.variables_without_values():
        paths = names.layer_paths([model])
        names.scope_ops([model], paths)
        function = _concrete_step(model, batch, request.train, facts["xla"], layout)
        variables = names.name_variables([model], paths, request.train)
        layers = names.describe(paths)
        return graph_file.serialize(function, variables, layout.on_gpu, {**facts, "layers": layers})


def _batches(model: Any, original: Any, request: Request) -> list[Any]:
    """Those that the step may take, likeliest first. It builds the model."""
    if request.example is None:
        given = (examples.inputs_of(original, request.shapes),)
    else:
        given = examples.batch_of_example(original, request.example, request.shapes)
    given = examples.with_fixed_batch(original, given, request.shapes)
    # A GAN or an autoencoder often has only a train_step.
    if request.train and type(model).call is keras_of(model).Model.call:
        return [given]
    outputs = examples.outputs_of(model, given[0])
    if not request.train or len(given) > 1:
        return [given if request.train else given[:1]]
    targets = examples.guess_targets(model, outputs, request.shapes)
    targets = examples.with_fixed_batch(original, targets, request.shapes)
    return [given if each is None else (*given, each) for each in targets]


def _prepare(original: Any, request: Request, policy: str) -> tuple[Any, list[Any]]:
    model = original
    if policy != policy_of(original):
        fix = f"build it after keras.mixed_precision.set_global_policy('{policy}')"
        # A layer may read its statistics as it is built.
        with (
            isolation.variables_without_values(only_trainable=True),
            explained(f"'{model.name}' cannot be rebuilt under {policy}", fix),
        ):
            model = precision.rebuild(original, policy)
    if request.train and (model is not original or request.optimizer or request.loss):
        _compile(model, original, request)
    with explained(f"'{model.name}' cannot be called", examples.GIVE_AN_EXAMPLE):
        batches = _batches(model, original, request)
    if model is not original:
        precision.copy_settings(original, model)
        precision.require_same_weights(original, model)
    is_frozen = model.built and not model.trainable_weights
    if request.train and is_frozen and not _overrides(model, "train_step"):
        raise Error(
            f"'{model.name}' has no trainable weights",
            "set trainable = True on the layers to train, or leave out --train",
        )
    return model, batches


def _input_assumed(sizes: list[str]) -> dict[str, str]:
    return {
        "code": "input_assumed",
        "message": f"the step is counted for {' and '.join(sizes)}, which may only be the size "
        "of the model's first call",
        "fix": "give the job's own sizes with --input, or in Python with input= or example=",
    }


def _facts(
    model: Any, request: Request, asked: bool | str | None, sizes: list[str]
) -> dict[str, Any]:
    is_overruled = request.is_xla_saved and not asked and gpu.choose_kernels(model, "auto")
    xla = gpu.choose_kernels(model, "auto" if asked is None else asked)
    applies = [
        (_input_assumed(sizes), bool(sizes)),
        (XLA_ASSUMED, xla and asked is None),
        (XLA_REFUSED, asked is True and not xla),
        (XLA_OFF_IN_FILE, is_overruled),
        (RUNS_EAGERLY, is_compiled(model) and model.run_eagerly),
    ]
    optimizer = getattr(model, "optimizer", None) if request.train else None
    return {
        "name": model.name,
        "step": "fit" if request.train else "predict",
        "xla": xla,
        "optimizer": optimizer and type(getattr(optimizer, "inner_optimizer", optimizer)).__name__,
        "warnings": [warning for warning, is_due in applies if is_due],
    }


def trace_model(original: Any, request: Request) -> bytes:
    _require_supported(original, request)
    layout = Layout(original.distribute_strategy)
    policy = request.precision or policy_of(original)
    with (
        isolation.unchanged(original, request.optimizer, request.loss),
        quietly(),
        global_policy(keras_of(original), policy),
        layout.scope(),
    ):
        asked = gpu.asked_jit_compile(original) if request.xla is None else request.xla
        has_example = request.example is not None
        sizes = [] if has_example else examples.sizes_of_first_call(original, request.shapes)
        with gpu.pretended_gpu():
            model, batches = _prepare(original, request, policy)
            facts = {**_facts(model, request, asked, sizes), "policy": policy, **layout.facts()}
            failures = []
            for batch in batches:
                try:
                    with explained(
                        f"the {facts['step']} step of '{model.name}' cannot be traced",
                        f"see whether it runs; if its data differ, {examples.GIVE_AN_EXAMPLE}",
                    ):
                        return _trace_batch(model, batch, request, layout, facts)
                except Error as failure:
                    failures.append(failure)
            raise failures[0]
