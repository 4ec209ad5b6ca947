from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from motordiag.cli import app


@pytest.fixture(scope="session")
def stored_directory():
    return Path(__file__).with_name("stored")


@pytest.fixture(scope="session")
def project_directory():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def run_cli():
    """Run `motordiag` in this process; return its output after checking for exit status 0."""

    def run_command(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run_command


@pytest.fixture(scope="session")
def run_failing_cli():
    """Run `motordiag` in this process; return its error text after checking that it failed."""
    from motordiag import MotordiagError

    def run_command(*arguments):
        try:
            result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        except MotordiagError as error:
            return str(error)
        assert result.exit_code == 1, result.output
        return result.stderr

    return run_command


def generate_vibration(condition, gain=1):
    """Return 4 s of acceleration at 12 kHz and 1772 rpm, with shape (samples,).

    `condition` is `healthy`, `outer` (order 3.585), `inner` (5.415), `ball` (4.714), or `noise`
    for a stopped shaft. `gain` scales the impacts, which by default are weak.
    """
    sample_rate, shaft_hz = 12_000, 1772 / 60
    rng = np.random.RandomState(0)  # its stream is fixed across NumPy versions
    time_s = np.arange(4 * sample_rate) / sample_rate
    samples = rng.randn(len(time_s))
    if condition == "noise":
        return samples
    shaft_angle = 2 * np.pi * shaft_hz * time_s
    samples += np.sin(shaft_angle) + 0.4 * np.sin(2 * shaft_angle)
    if condition == "healthy":
        return samples
    impact_order, modulation_order, amplitude = {
        "outer": (3.585, 0, 1.3),
        "inner": (5.415, 1, 1.9),
        "ball": (4.714, 0.398, 2.0),
    }[condition]
    since_impact_s = time_s % (1 / (impact_order * shaft_hz))
    response = np.exp(-600 * since_impact_s) * np.sin(2 * np.pi * 3500 * since_impact_s)
    modulation = 1 + 0.6 * np.cos(modulation_order * shaft_angle)
    return samples + gain * amplitude * modulation * response


@pytest.fixture(scope="session")
def make_vibration():
    return generate_vibration
