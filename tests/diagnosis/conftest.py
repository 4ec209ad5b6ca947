from itertools import count
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import motordiag
from motordiag import parallel
from motordiag.cli import app

STORED = Path(__file__).with_name("stored")


@pytest.fixture(scope="session")
def stored_path():
    """A tiny Gramian network of format 1, trained on the simulated bench."""
    return STORED / "format1.onnx"


@pytest.fixture(scope="session")
def stored_model(stored_path):
    return motordiag.load(stored_path)


@pytest.fixture
def current():
    """0.4 s of simulated three-phase current in amperes, at 2 kHz."""
    return np.load(STORED / "current.npy")


@pytest.fixture(scope="session")
def run_cli():
    return lambda *arguments: CliRunner().invoke(app, [str(value) for value in arguments])


@pytest.fixture
def slow_clock(monkeypatch):
    """Every job appears to take a minute, so a process pool starts after the first."""
    monkeypatch.setattr(parallel, "perf_counter", count(step=60).__next__)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")


@pytest.fixture
def explanation_axes(monkeypatch):
    """The axes of the explanations that are plotted. Nothing is rendered, which saves time."""
    axes = []
    monkeypatch.setattr(
        "motordiag.diagnosis.plots.save_figure", lambda figure, path: axes.extend(figure.axes)
    )
    return axes
