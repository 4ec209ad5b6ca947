"""The `train` stage: a model for every trial and fold of both protocols, and the one to keep."""

import hashlib
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median_high
from typing import Any

import pandas as pd

from motordiag.config import get_repository_root
from motordiag.datasets.store import WindowDataset
from motordiag.errors import MotordiagError
from motordiag.evaluation.splits import Splitter
from motordiag.layout import FrozenModel
from motordiag.parallel import Executor, map_on_cores, map_parallel, map_within_memory
from motordiag.stages.fit import ALL_DATA, FitJob, get_device, parse_train_config, run_fit
from motordiag.studies.core.interfaces import Method
from motordiag.studies.core.parameters import StageConfig
from motordiag.studies.core.pipeline import FeaturePipeline
from motordiag.studies.core.run import TrainingRecord


def train(
    config: StageConfig, features_directory: Path, folds_directory: Path, model_path: Path
) -> pd.DataFrame:
    """Write the fold models and the model to keep. Return the time and memory of each fit."""
    if config.method_file:  # a worker process may have another working directory
        config = config.model_copy(update={"method_file": config.method_file.resolve()})
    features = WindowDataset(features_directory.resolve())
    pipeline = FeaturePipeline.read(features_directory).with_method_file(config.method_file)
    params, method, fit_params = parse_train_config(config)
    classes = select_classes(features, params.get_fault())
    splitter = Splitter(features, classes, pipeline.window_spec.stride, params.get_split_params())
    folds_directory.mkdir(parents=True, exist_ok=True)
    paths = {key: folds_directory.resolve() / f"{key.name}.onnx" for key in splitter.list_folds()}
    jobs = [
        FitJob(config, pipeline, splitter, key, path, prints_device=index == 0)
        for index, (key, path) in enumerate(paths.items())
    ]
    splitter.split(jobs[-1].fold_key)  # too few windows for this split should fail before any fit

    executor = _select_executor(method, fit_params)
    fits, costs = zip(*map_parallel(run_fit, jobs, "fits", executor=executor), strict=True)
    splits = params.get_split_params()
    record = TrainingRecord(method=config.method, classes=classes, splits=splits, fits=list(fits))
    record.write(folds_directory)
    if features.description.origin == "folder":
        held_out = [fit for fit in fits if fit.fold_key.protocol != "paper"]
        epochs = [fit.details["epochs"] for fit in held_out if "epochs" in fit.details]
        final_job = replace(
            jobs[-1],
            fold_key=ALL_DATA,
            model_path=model_path.resolve(),
            epochs=median_high(epochs) if epochs else None,
            temperature=median_high(fit.temperature for fit in held_out),
            novelty_limit=median_high(fit.novelty_limit for fit in held_out),
        )
        list(map_parallel(run_fit, [final_job], "final fit"))
    else:
        shutil.copyfile(jobs[0].model_path, model_path)
    return pd.DataFrame(costs)


def select_classes(features: WindowDataset, fault: str) -> tuple[str, ...]:
    """Return all classes, or the healthy one and `fault`. The healthy class comes first."""
    healthy = features.description.healthy
    labels = [label for label in features.recordings["label"].unique() if label]
    faults = [label for label in labels if label != healthy]
    if fault == "all":
        return tuple(sorted(labels, key=lambda label: label != healthy))
    if healthy is None:
        raise MotordiagError(
            f"train.fault is {fault!r}, but there is no healthy class to compare it with. "
            "Name one in acquire.healthy, or use `all`."
        )
    if fault not in faults:
        raise MotordiagError(f"train.fault is {fault!r}, but should be all, {', '.join(faults)}.")
    return healthy, fault


def write_costs(costs: pd.DataFrame, model_path: Path) -> None:
    """Write `costs.csv` beside the model, and a copy at `get_costs_path`.

    Timings differ on every run, so they are no stage output and stay out of dvc.lock.
    """
    md5 = hashlib.md5(model_path.read_bytes(), usedforsecurity=False).hexdigest()
    for path in (model_path.with_name("costs.csv"), get_costs_path(model_path.parent.name, md5)):
        path.parent.mkdir(parents=True, exist_ok=True)
        costs.to_csv(path, index=False, lineterminator="\n")


def get_costs_path(study: str, model_md5: str) -> Path:
    """Return the path of a model's costs, which outlives an experiment's temporary copy."""
    return get_repository_root() / "data" / study / "costs" / f"{model_md5}.csv"


def _select_executor(method: Method[Any], params: FrozenModel) -> Executor[FitJob, Any]:
    if not method.is_network:
        return map_on_cores
    # Only a machine with the NVIDIA driver pays for importing TensorFlow in this process.
    if shutil.which("nvidia-smi") and get_device(method).startswith("GPU"):
        return map
    return partial(map_within_memory, job_bytes=method.estimate_memory(params))
