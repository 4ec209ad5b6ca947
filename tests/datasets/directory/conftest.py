from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pytest
from PIL import Image

from motordiag.config import (
    PARAMS_PATH,
    FrameAcquireParams,
    SignalAcquireParams,
    get_template_directory,
    read_default_params,
)
from motordiag.datasets.directory.dataset import scan_directory, validate_scan
from motordiag.stages.direct import run_training_stages
from motordiag.studies.core.parameters import load_study_params

DEFAULTS = read_default_params()


class Rig:
    """Writes a user's directory, and reads it as the pipeline does."""

    def __init__(self, directory: Path):
        self.directory = directory
        self.rng = np.random.default_rng(0)
        directory.mkdir()

    def make_path(self, name):
        (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
        return self.directory / name

    def make_tones(self, channels=2, rate=1000, seconds=1.0):
        time = np.arange(round(rate * seconds)) / rate
        waves = [(k + 1) * np.sin(2 * np.pi * 47 * time + k) for k in range(channels)]
        return np.array(waves) + self.rng.normal(0, 0.05, (channels, len(time)))

    def write_csv(self, name, samples=None, names=("x", "y"), rate=1000):
        samples = self.make_tones(len(names), rate or 1000) if samples is None else samples
        columns = [np.arange(samples.shape[1]) / rate, *samples] if rate else samples
        header = ",".join(["time [s]"] * bool(rate) + [*names]) if any(names) else ""
        path = self.make_path(name)
        np.savetxt(path, np.transpose(columns), "%.6f", ",", header=header, comments="")
        return samples

    def write_array(self, name, samples):
        np.save(self.make_path(name), samples.T if samples.ndim == 2 else samples)

    def write_classes(self, count=2, **options):
        for label in ("healthy", "worn"):
            for number in range(1, count + 1):
                self.write_csv(f"{label}/{number}.csv", **options)

    def write_frame(self, name, pixels=None):
        pixels = self.rng.integers(0, 200, (12, 16), np.uint8) if pixels is None else pixels
        Image.fromarray(pixels).save(self.make_path(name))
        return pixels

    def write_manifest(self, *lines):
        self.make_path("manifest.csv").write_text("\n".join(lines), encoding="utf-8")

    def make_params(self, kind="signal", **options):
        if kind == "frames":
            return FrameAcquireParams(**DEFAULTS["thermal"]["acquire"] | options)
        return SignalAcquireParams(**DEFAULTS["gramian"]["acquire"] | options)

    def validate(self, kind="signal", sensors=(), **options):
        return validate_scan(
            scan_directory(self.directory, self.make_params(kind, **options)), sensors
        )

    def train(self, study="gramian", **overrides):
        """Run the stages up to `train` with the method `signature`. Return the run."""
        overrides = {"dataset": str(self.directory), "method": "signature"} | overrides
        params = load_study_params(get_template_directory() / PARAMS_PATH, study, overrides)
        return run_training_stages(params, Path(mkdtemp(dir=self.directory.parent)))

    def list_errors(self, kind="signal", **options):
        return self.validate(kind, **options).report.errors

    def get_notes(self, kind="signal", **options):
        return "\n".join(self.load_dataset(kind, **options)[0].notes)

    def load_dataset(self, kind="signal", **options):
        description, recordings = self.validate(kind, **options).to_dataset("rig")
        return description, {recording.name: recording for recording in recordings}


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path / "rig")


@pytest.fixture(scope="session")
def make_rig(tmp_path_factory):
    """Return a factory of empty rigs, for tests that Hypothesis runs many times."""
    return lambda: Rig(tmp_path_factory.mktemp("example") / "rig")
