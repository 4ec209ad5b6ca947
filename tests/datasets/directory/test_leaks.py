"""Files from one run must never be on both sides of a held-out split."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motordiag.datasets.directory import fingerprints
from motordiag.datasets.simulated.frames import simulate_thermal_frames
from motordiag.datasets.simulated.signals.machine import Faults, Motor
from motordiag.datasets.simulated.signals.motor import CURRENT, FLUX, VIBRATION, simulate
from motordiag.studies.core.run import Fold

RATE = 2000
SEEDS = st.integers(0, 2**32)


def simulate_run(seed, seconds, channels=VIBRATION):
    options = {"sample_rate": RATE, "seconds": seconds, "startup_s": 0, "load": 1}
    return simulate(Motor(), Faults(), channels, **options, seed=seed)


def simulate_frames(seed, count):
    frames = simulate_thermal_frames([], supply_hz=50, frames=count, warm_up=0, seed=[seed])
    return np.concatenate([frame[:, ::4, ::4] for frame in frames])


def list_recordings(rig, kind="signal"):
    """Return the recordings of the class `healthy`, and the notes."""
    result = rig.validate(kind, **{"sample_rate": RATE} if kind == "signal" else {})
    assert [error for error in result.report.errors if "two classes" not in error] == []
    return [r for r in result.recordings if r.label == "healthy"], "\n".join(result.report.notes)


@given(SEEDS, st.lists(st.integers(1, 1400), min_size=1, max_size=4), st.booleans(), st.randoms())
def test_overlapping_files_are_merged_into_the_run(make_rig, seed, hops, is_quantised, random):
    rig, starts = make_rig(), np.cumsum([0, *hops]).tolist()
    run = np.random.default_rng(seed).normal(size=(2, starts[-1] + 2000))
    run = (8 * run).round() if is_quantised else run
    random.shuffle(starts)
    for number, start in enumerate(starts):
        rig.write_array(f"healthy/{number}.npy", run[:, start : start + 2000])
    (recording,), notes = list_recordings(rig)
    np.testing.assert_array_equal(recording.load(), run.astype(np.float32))
    assert "share samples" in notes


def test_excerpt_is_detected_in_another_format_gain_and_channel_order(rig):
    run = simulate_run(0, 3)
    rig.write_array("healthy/1.npy", run)
    rig.write_csv("healthy/2.csv", 5 + 9.81 * run[::-1, 1234:3000], names=("", "", ""), rate=None)
    (recording,), _ = list_recordings(rig)
    np.testing.assert_array_equal(recording.load(), run)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("worn,,", "its `label` is 'worn' and not 'healthy'"),
        ("healthy,b,", "its `specimen` is 'b' and not ''"),
        (",,", "predicting the unlabelled one proves nothing"),
        ("healthy,,other", "share samples, so they are one recording"),
    ],
)
def test_overlap_is_reported_whatever_the_manifest_states(rig, cells, expected):
    run = simulate_run(0, 2)
    rig.write_array("a.npy", run[:, :3000])
    rig.write_array("b.npy", run[:, 1000:])
    rig.write_manifest("path,label,specimen,recording", "a.npy,healthy,,a", f"b.npy,{cells}")
    report = rig.validate(sample_rate=RATE).report
    assert expected in "\n".join(report.errors if "`" in expected else report.notes)


@given(SEEDS, st.sampled_from([0, 1e-5, 1e-3]))
def test_nearly_periodic_signals_do_not_share_samples(make_rig, seed, noise):
    rig, rng = make_rig(), np.random.default_rng(seed)
    for number, start in enumerate(rng.choice(40, 3, replace=False)):
        phase = 2 * np.pi * 50 * (start + np.arange(4000)) / RATE
        current = np.sin(phase) + 0.03 * np.sin(7 * phase + 1) + rng.normal(0, noise, (1, 4000))
        rig.write_array(f"healthy/{number}.npy", current)
    assert "share samples" not in "".join(rig.validate(sample_rate=RATE).report.notes)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_overlap_search_verifies_a_linear_number_of_pairs(rig, monkeypatch, noise):
    calls, verify = [], fingerprints._verify_overlap
    monkeypatch.setattr(fingerprints, "_verify_overlap", lambda *a: calls.append(a) or verify(*a))
    run = rig.rng.normal(size=(1, 2000))
    for start in range(200):  # each file overlaps with all the others
        samples = run[:, start : start + 1500] + rig.rng.normal(0, noise, 1500)
        rig.write_array(f"healthy/{start}.npy", samples)
    assert ("share samples" in list_recordings(rig)[1]) == (noise == 0)
    assert len(calls) <= 3 * 200


def test_unlabelled_file_does_not_hide_an_overlap(rig):
    run = simulate_run(0, 2)
    for name, start in [("a", 0), ("b", 10), ("c", 20)]:
        rig.write_array(f"{name}.npy", run[:, start:])
    rig.write_manifest("path,label", "a.npy,healthy", "b.npy,", "c.npy,healthy")
    assert len(list_recordings(rig)[0]) == 1


@settings(max_examples=10)
@given(SEEDS, st.integers(8, 20), st.sampled_from([CURRENT, FLUX, VIBRATION[:1]]))
def test_consecutive_segments_are_joined_into_the_run(make_rig, seed, count, channels):
    rig, run = make_rig(), simulate_run(seed, 8, channels)
    for number, segment in enumerate(np.array_split(run, count, axis=1)):
        rig.write_array(f"healthy/part{number}.npy", segment)
    (recording,), _ = list_recordings(rig)
    np.testing.assert_array_equal(recording.load(), run)


@settings(max_examples=10)
@given(st.integers(0, 2**20), st.sampled_from([CURRENT, FLUX, VIBRATION[:1]]))
def test_independent_runs_stay_separate(make_rig, seed, channels):
    rig = make_rig()
    for number in range(8):
        rig.write_array(f"healthy/{number}.npy", simulate_run([seed, number], 0.6, channels))
    assert len(list_recordings(rig)[0]) == 8


def test_series_is_split_where_a_new_run_starts(rig):
    for seed in range(3):
        for number, segment in enumerate(np.array_split(simulate_run(seed, 3, FLUX), 7, axis=1)):
            rig.write_array(f"healthy/{7 * seed + number}.npy", segment)
    assert [r.load().shape for r in list_recordings(rig)[0]] == [(3, 3 * RATE)] * 3


def test_indistinguishable_files_are_one_recording_unless_the_manifest_separates_them(rig):
    for number in range(10):
        rig.write_array(f"{number}.npy", rig.rng.normal(size=(1, 2000)))
    for column, cell, count in [
        ("condition", "idle", 1),
        ("recording", "run {}", 10),
        ("time", "2024-03-15 1{}:00", 10),
        ("time", "2024-03-15 10:00:0{}", 1),
    ]:
        rows = [f"{number}.npy,healthy,{cell.format(number)}" for number in range(10)]
        rig.write_manifest(f"path,label,{column}", *rows)
        assert len(list_recordings(rig)[0]) == count


def write_timestamped_noise(rig, name, start, time_format):
    """Write 0.5 s of noise from `start`. A `time_format` of None writes Unix seconds."""
    times = pd.date_range(start, periods=RATE // 2, freq="500us", unit="ns")
    cells = times.strftime(time_format) if time_format else [f"{t / 1e9:.4f}" for t in times.asi8]
    table = pd.DataFrame({"Timestamp": cells, "x": rig.rng.normal(size=len(times))})
    table.to_csv(rig.make_path(name), index=False)


@pytest.mark.parametrize(
    ("time_format", "interval"),
    [
        ("%Y-%m-%d %H:%M:%S.%f", "24h"),
        ("%d.%m.%Y %H:%M:%S.%f", "24h"),
        ("%m/%d/%Y %I:%M:%S.%f %p", "24h"),
        ("%H:%M:%S.%f", "10s"),
        (None, "10s"),
    ],
)
@pytest.mark.parametrize("has_gaps", [True, False])
def test_timestamps_separate_or_join_steady_files(rig, time_format, interval, has_gaps):
    frequency, count = (interval, 8) if has_gaps else ("500ms", 3)
    starts = pd.date_range("2024-03-14 23:59:59", periods=count, freq=frequency)
    for number, start in enumerate(starts):
        write_timestamped_noise(rig, f"healthy/{number}.csv", start, time_format)
    recordings, notes = list_recordings(rig)
    assert len(recordings) == (count if has_gaps else 1)
    assert ("continue one another" in notes) != has_gaps


def test_dates_order_files_whose_names_are_out_of_order(rig):
    starts = pd.date_range("2024-03-15 10:00", periods=12, freq="500ms")
    for number, start in zip(rig.rng.permutation(len(starts)), starts, strict=True):
        write_timestamped_noise(rig, f"healthy/{number}.csv", start, "%Y-%m-%d %H:%M:%S.%f")
    assert len(list_recordings(rig)[0]) == 1


def test_triggered_captures_are_not_said_to_continue_one_another(make_rig):
    notes = ""
    for seed in range(6):
        rig, rng = make_rig(), np.random.default_rng(seed)
        for number in range(12):
            cycles = rng.normal(100, 0.02) * np.arange(10_000) / 10_000 + np.c_[[0, 1 / 3, 2 / 3]]
            current = 5 * np.sin(2 * np.pi * cycles) + 0.15 * np.sin(10 * np.pi * cycles)
            current += rng.normal(0, 0.01, cycles.shape)
            rig.write_array(f"healthy/{number}.npy", current)
        notes += list_recordings(rig)[1]
    assert "cannot tell" in notes and "continue one another" not in notes


@pytest.mark.parametrize(("length", "is_confounded"), [(2000, False), (3000, True)])
def test_joining_alone_does_not_make_length_a_confounder(rig, length, is_confounded):
    for number in range(8):
        rig.write_array(f"worn/{number}.npy", rig.rng.normal(size=(1, length)))
        rig.write_array(f"healthy/{number}.npy", rig.rng.normal(0, number + 1, (1, 2000)))
    notes = list_recordings(rig)[1]
    assert "worn/0.npy and 7 more: the data cannot tell" in notes
    assert ("follows the length" in notes) == is_confounded


def test_stated_recordings_that_continue_one_another_get_a_note(rig):
    for number, segment in enumerate(np.array_split(simulate_run(0, 3, FLUX), 7, axis=1)):
        rig.write_array(f"{number}.npy", segment)
    rig.write_manifest("path,label,recording", *(f"{n}.npy,healthy,r{n}" for n in range(7)))
    recordings, notes = list_recordings(rig)
    assert len(recordings) == 7 and "the manifest separates them" in notes


@pytest.fixture(scope="module")
def clip():
    return simulate_frames(0, 24)


@given(st.integers(1, 8), st.booleans())
def test_overlapping_and_consecutive_clips_are_one_recording(make_rig, clip, hop, is_stack):
    rig, starts = make_rig(), [0, hop, 2 * hop]
    for start in starts:
        if is_stack:
            rig.write_array(f"healthy/{start}.npy", clip[start : start + 8])
        else:
            for index in range(8):
                rig.write_frame(f"healthy/{start}/{index}.png", clip[start + index])
    (recording,), _ = list_recordings(rig, "frames")
    np.testing.assert_array_equal(np.concatenate([*recording.load()]), clip[: starts[-1] + 8])


def test_independent_clips_stay_separate(rig):
    for seed in range(6):
        rig.write_array(f"healthy/{seed}.npy", simulate_frames(seed, 6))
    assert len(list_recordings(rig, "frames")[0]) == 6


def score_held_out(rig):
    """Return the protocol and the accuracy over the held-out windows of all folds."""
    run = rig.train(**{"acquire.sample_rate": RATE, "train.max_folds": 3})
    folds = [Fold(run, key) for key in run.splitter.list_folds() if key.protocol != "paper"]
    predicted = np.concatenate([run.predict_rows(fold.model, fold.split.test) for fold in folds])
    expected = np.concatenate([run.splitter.targets[fold.split.test] for fold in folds])
    return run.splitter.protocol, np.mean(predicted.argmax(axis=1) == expected)


@pytest.mark.parametrize("starts", [(0, 1), (0, 200, 400)], ids=["first-sample", "cuts"])
def test_noise_with_random_labels_scores_near_chance(rig, starts):
    for label, number in product(["healthy", "worn"], range(6)):
        noise = rig.rng.normal(size=(1, 2400))
        for start in starts:
            rig.write_array(f"{label}/{number}-{start}.npy", noise[:, start : start + 2000])
    protocol, accuracy = score_held_out(rig)
    assert protocol == "recording" and 0.3 < accuracy < 0.65


def test_one_run_per_class_in_20_files_is_a_single_recording(rig):
    for seed, label in enumerate(["healthy", "worn"]):
        for number, segment in enumerate(np.split(simulate_run(seed, 10), 20, axis=1)):
            rig.write_array(f"{label}/{number}.npy", segment)
    assert "healthy, worn: a class with a single recording" in rig.get_notes(sample_rate=RATE)
    assert score_held_out(rig)[0] == "time"
