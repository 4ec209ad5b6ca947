"""A recording that is read lazily must equal one that is read eagerly."""

import tracemalloc

import nptdms
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from motordiag.config import SignalQualityParams, read_default_params
from motordiag.datasets.directory.signal_quality import find_channel_faults
from motordiag.datasets.store import RecordingStore
from motordiag.datasets.writing import write_store
from motordiag.readers import spans

RATE = 1000
QUALITY = SignalQualityParams(**read_default_params()["gramian"]["acquire"]["quality"])


def write_recording(path, samples, rate=RATE):
    if path.suffix == ".wav":
        soundfile.write(path, samples.T, rate, subtype="FLOAT")
    elif path.suffix == ".npy":
        np.save(path, samples.T)
    else:
        with nptdms.TdmsWriter(path) as writer:
            for part in np.array_split(samples, 3, axis=1):
                named = zip(["ch1", "ch2"], part, strict=True)
                writer.write_segment([nptdms.ChannelObject("run", *pair) for pair in named])


def acquire_arrays(rig, directory):
    description, recordings = rig.load_dataset(sample_rate=RATE)
    directory.mkdir()
    write_store(directory, description, list(recordings.values()))
    store = RecordingStore(directory)
    return [store.open_array(row) for row in store.recordings.to_dict("records")]


def test_lazy_signals_are_joined_selected_and_resampled_like_arrays(rig, tmp_path, monkeypatch):
    for name in ("a.wav", "b.npy", "c.tdms", "d.wav"):
        write_recording(rig.make_path(name), rig.make_tones())
    write_recording(rig.make_path("fast.wav"), rig.make_tones(3, rate=2500), 2500)
    rig.write_manifest(
        "path,label,recording,channels,sensor",
        *(f"{name},healthy,one,,current" for name in ("a.wav", "b.npy", "c.tdms")),
        'fast.wav,worn,two,"1,2",current',
        "d.wav,worn,three,,current",
    )
    eager = acquire_arrays(rig, tmp_path / "eager")
    monkeypatch.setattr(spans, "VALUES_PER_BLOCK", 700)
    assert [array.shape for array in eager] == [(2, 3000), (2, 1000), (2, 1000)]
    for actual, expected in zip(acquire_arrays(rig, tmp_path / "spans"), eager, strict=True):
        np.testing.assert_allclose(actual[:, 10:-10], expected[:, 10:-10], atol=1e-4)
        np.testing.assert_allclose(actual, expected, atol=0.02)


@pytest.mark.parametrize("suffix", ["wav", "npy", "tdms"])
def test_long_file_has_bounded_peak_memory(rig, tmp_path, monkeypatch, suffix):
    for label in ("healthy", "worn"):
        write_recording(
            rig.make_path(f"{label}/run.{suffix}"), samples := rig.make_tones(seconds=1000)
        )
    rig.validate()  # the imports
    monkeypatch.setattr(spans, "VALUES_PER_BLOCK", 2**14)
    tracemalloc.start()
    stored = acquire_arrays(rig, tmp_path / "raw")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(stored[1], samples.astype(np.float32))
    # npTDMS holds a segment of each channel, which here is a third of the file.
    assert peak < samples.nbytes * (0.8 if suffix == "tdms" else 0.4)


def test_gap_in_a_later_block_is_reported_with_its_index(rig, monkeypatch):
    monkeypatch.setattr(spans, "VALUES_PER_BLOCK", 100)
    samples = rig.make_tones()
    write_recording(rig.make_path("healthy/run.wav"), samples)
    samples[1, [870, 990]] = np.nan
    write_recording(rig.make_path("worn/run.wav"), samples)
    assert (
        "'ch2' has missing or NaN values (2 of 1,000, the first at sample 871)"
        in rig.list_errors()[0]
    )


@given(st.integers(0, 999), st.integers(0, 1000), st.floats(0.5, 4), st.integers(1, 400))
def test_channel_faults_are_independent_of_block_size(start, count, limit, block):
    samples = np.random.default_rng(start).normal(size=(1, 1000)).clip(-limit)
    samples[:, start : start + count] = 0.25
    expected = find_channel_faults(samples, QUALITY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spans, "VALUES_PER_BLOCK", block)
        assert find_channel_faults(samples, QUALITY) == expected
