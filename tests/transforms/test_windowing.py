import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

from motordiag.config import read_default_params
from motordiag.errors import MotordiagError
from motordiag.layout import Channel, SignalLayout
from motordiag.studies.core.pipeline import Segmenter
from motordiag.transforms import windowing as windowing_module

CHANNELS = (Channel(name="i", sensor="current"), Channel(name="x", sensor="flux"))
BASE_PARAMS = {"sensors": "all", "signature_sensors": "all", "skip_s": 0, "sample_rate": None}
BASE_PARAMS |= {"window_s": 0.5, "overlap": 0, "remove_mean": False}
BASE_PARAMS["profile"] = read_default_params()["ensemble"]["preprocess"]["profile"]


def make_windowing(study="ensemble", rate=1000, **values):
    source = SignalLayout(channels=CHANNELS, sample_rate=rate)
    return Segmenter(study=study, source=source, preprocess=BASE_PARAMS | values).windowing


def cut_windows(windowing, samples):
    return np.concatenate(list(windowing.iter_windows(samples.astype(np.float32))))


def test_papers_window_counts():
    assert 10 * make_windowing(skip_s=10, overlap=0.2).count_windows(48_000) == 940
    assert 7 * 3 * make_windowing(window_s=5, overlap=0.8).count_windows(45_000) == 861


def test_start_up_is_skipped_and_sensors_are_chosen():
    windows = cut_windows(
        make_windowing(skip_s=1, overlap=0.5, sensors="flux"), np.arange(4000).reshape(2, -1)
    )
    assert windows.shape == (3, 1, 500)
    assert windows[:, 0, 0].tolist() == [3000, 3250, 3500]


@given(
    rates=st.sampled_from([(10_000, 1000), (12_000, 5000), (1000, 4000)]), extra=st.integers(0, 99)
)
def test_streamed_windows_are_those_of_the_whole_resampled_signal(rates, extra):
    source, target = rates
    samples = np.random.default_rng(extra).normal(size=(2, 3 * source + extra))
    samples -= samples.mean(axis=1, keepdims=True)
    windowing = make_windowing(rate=source, sample_rate=target)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(windowing_module, "CHUNK_BYTES", 1)
        windows = cut_windows(windowing, samples)
    assert len(windows) == windowing.count_windows(samples.shape[1]) == 6
    whole = resample_poly(samples, target, source, axis=1)
    np.testing.assert_allclose(
        np.hstack(windows)[:, 50:-50], whole[:, 50 : 3 * target - 50], atol=2e-3
    )


def test_timefreq_scales_the_whole_recording_and_not_each_window():
    windows = cut_windows(
        make_windowing("timefreq", normalise=True), np.tile(np.linspace(3, 7, 1000), (2, 1))
    )
    np.testing.assert_allclose(np.hstack(windows)[0], np.linspace(-1, 1, 1000), atol=1e-6)


def test_offset_leaves_no_trace():
    samples, windowing = (
        np.random.default_rng(0).normal(size=(2, 1000)),
        make_windowing(remove_mean=True),
    )
    np.testing.assert_allclose(
        cut_windows(windowing, samples + 9), cut_windows(windowing, samples), atol=1e-5
    )


def test_short_recording_or_a_missing_sensor_is_named():
    with pytest.raises(MotordiagError, match=r"lasts 1.2 s, too short .* start-up of 1 s"):
        make_windowing(skip_s=1).count_windows(1200)
    with pytest.raises(MotordiagError, match="no vibration, only current, flux"):
        cut_windows(make_windowing(sensors="vibration"), np.zeros((2, 1000)))
