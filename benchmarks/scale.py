"""python -m benchmarks.scale: each stage's time and peak memory at 1× and 10× the data."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import soundfile
import yaml

from motordiag.config import STAGES
from motordiag.dvc_files import list_stages
from motordiag.stages.configure import configure
from motordiag.studies.core.parameters import load_study_params

ROOT = Path(__file__).parents[1]
REPORT_PATH = ROOT / "reports" / "scale.csv"
RECORDINGS_PER_CLASS = {"thermal": 3, "timefreq": 3, "gramian": 10, "ensemble": 8}  # at 1×
WAV_SAMPLE_RATE = 10_000


def make_simulated_overrides(study: str, factor: int) -> dict[str, Any]:
    """Return the overrides for `factor` as many simulated recordings, and one epoch."""
    epochs = {} if study == "ensemble" else {"train.epochs": 1}
    return {"acquire.bench.sizes.small.recordings": RECORDINGS_PER_CLASS[study] * factor, **epochs}


def write_long_recordings(directory: Path, factor: int) -> dict[str, Any]:
    """Write two three-channel WAV files of 6 × `factor` minutes. Return the overrides."""
    rng, seconds = (
        np.random.default_rng(0),
        np.arange(60 * WAV_SAMPLE_RATE)[:, None] / WAV_SAMPLE_RATE,
    )
    for label, hz in {"healthy": 50, "faulty": 55}.items():
        (directory / label).mkdir(parents=True)
        with soundfile.SoundFile(directory / label / "run.wav", "w", WAV_SAMPLE_RATE, 3) as file:
            for _ in range(6 * factor):
                tone = 0.2 * np.sin(2 * np.pi * hz * seconds)
                file.write(tone + 0.05 * rng.standard_normal((len(seconds), 3)))
    return {"dataset": str(directory)}


def measure_stages(
    study: str, overrides: dict[str, Any], directory: Path
) -> Iterator[tuple[float, float]]:
    """Run the commands of dvc.yaml in `directory`. Yield each one's seconds and peak MB."""
    configure(load_study_params(ROOT / "params.yaml", study, overrides), directory / "data" / study)
    stages = list_stages(lambda name: yaml.safe_load((ROOT / name).read_bytes()))
    for stage in STAGES:
        _, script, *paths = stages[f"{stage}@{study}"].cmd.split()
        start = perf_counter()
        process = subprocess.Popen([sys.executable, ROOT / script, *paths], cwd=directory)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{stage}@{study} failed with status {os.waitstatus_to_exitcode(status)}.")
        yield perf_counter() - start, usage.ru_maxrss / 1000  # Linux counts kilobytes


def main() -> None:
    rows = []
    for case in [*RECORDINGS_PER_CLASS, "hour"]:
        runs = []
        for factor in (1, 10):
            with TemporaryDirectory() as name:
                directory = Path(name)
                if case == "hour":
                    study, overrides = "ensemble", write_long_recordings(directory / "rig", factor)
                else:
                    study, overrides = case, make_simulated_overrides(case, factor)
                runs.append(list(measure_stages(study, overrides, directory)))
        for stage, (seconds, mb), (seconds_10x, mb_10x) in zip(STAGES, *runs, strict=True):
            rows.append((case, stage, seconds, seconds_10x, round(mb), round(mb_10x)))
            print(*rows[-1], flush=True)
    table = pd.DataFrame(rows, columns=["case", "stage", "s", "s_10x", "mb", "mb_10x"])
    table.round(1).to_csv(REPORT_PATH, index=False, lineterminator="\n")


if __name__ == "__main__":
    main()
