"""Signals whose checks have textbook values, and manifests of them."""

import csv

import numpy as np
import pytest

import motordiag


@pytest.fixture
def make_vibration():
    """Return a factory of acceleration in m/s², from {frequency in Hz: RMS velocity in mm/s}."""

    def make(velocities, *, sample_rate=4000, seconds=2.0, noise=0.002, seed=0):
        rng = np.random.default_rng(seed)
        time = np.arange(round(seconds * sample_rate)) / sample_rate
        samples = noise * rng.normal(size=len(time))
        for frequency_hz, velocity in velocities.items():
            omega = 2 * np.pi * frequency_hz
            samples += (
                np.sqrt(2) * velocity / 1000 * omega * np.cos(omega * time + rng.uniform(0, 7))
            )
        return samples

    return make


@pytest.fixture
def make_current():
    """Return a factory of (samples, 3) currents, from {frequency in Hz: dB against the supply}."""

    def make(
        lines=(), *, supply_hz=50.0, negative=0j, sample_rate=1000, seconds=10, noise=0.002, seed=0
    ):
        rng = np.random.default_rng(seed)
        time = np.arange(round(seconds * sample_rate))[:, None] / sample_rate
        lags = np.exp(-2j * np.pi / 3 * np.arange(3))
        samples = (lags + negative * lags.conj()) * np.exp(2j * np.pi * supply_hz * time)
        for frequency_hz, level_db in dict(lines).items():
            phase = 2 * np.pi * frequency_hz * time + rng.uniform(0, 7)
            samples += 10 ** (level_db / 20) * lags * np.exp(1j * phase)
        return samples.real + noise * rng.normal(size=samples.shape)

    return make


@pytest.fixture
def make_frame():
    """Return a factory of (1, 60, 80) frames in °C: a warm body with a hot spot."""

    def make(*, background=20.0, body=15.0, spot=25.0, seed=0):
        frame = np.random.default_rng(seed).normal(background, 0.05, (1, 60, 80))
        frame[:, 20:45, 10:40] += body
        frame[:, 25:35, 55:65] += spot
        return frame

    return make


@pytest.fixture
def assess_check():
    """Return a function that gives one check's finding for an array."""

    def assess(check, samples, **options):
        (assessment,) = motordiag.assess(samples, **options)
        assert assessment.error is None
        return assessment.get_finding(check)

    return assess


@pytest.fixture
def write_manifest(tmp_path):
    """Return a function that writes (array, columns) pairs as files and returns their manifest."""

    def write(recordings, **shared_columns):
        rows = []
        for index, (array, columns) in enumerate(recordings):
            np.save(tmp_path / f"{index}.npy", array)
            rows.append({"path": f"{index}.npy", **shared_columns, **columns})
        path = tmp_path / "manifest.csv"
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
            writer.writeheader()
            writer.writerows(rows)
        return path

    return write
