import csv
import tarfile
from collections import Counter
from importlib import import_module
from pathlib import Path
from urllib.parse import quote
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from motordiag.datasets.public import (
    adi,
    bnut,
    cwru,
    hit,
    itsc,
    lapisco,
    liman,
    load_public_dataset,
    pronostia,
    uestc,
)
from motordiag.datasets.public.files import CATALOGUE_DIRECTORY, MIRROR_VARIABLE
from motordiag.errors import MotordiagError


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture
def directory(tmp_path, monkeypatch):
    """Replace the downloads with the real catalogues, and files that a test may write."""

    def fetch_files(dataset, url):
        return {
            tmp_path / entry["name"]: entry
            for entry in read_rows(CATALOGUE_DIRECTORY / f"{dataset}.csv")
        }

    for module in (adi, bnut, cwru, hit, itsc, lapisco, liman, pronostia, uestc):
        monkeypatch.setattr(module, "fetch_files", fetch_files)
    return tmp_path


@pytest.mark.parametrize("dataset", sorted(path.stem for path in CATALOGUE_DIRECTORY.glob("*.csv")))
def test_catalogue_gives_the_published_urls_and_hashes(shared, dataset):
    url = import_module(f"motordiag.datasets.public.{dataset.removesuffix('-normal')}").URL
    actual = {
        (entry["name"], url + quote(entry.get("remote", entry["name"])), entry["sha256"])
        for entry in read_rows(CATALOGUE_DIRECTORY / f"{dataset}.csv")
    }
    published = read_rows(shared / "data" / f"{dataset}.csv")
    assert actual == {(entry["name"], entry["url"], entry["sha256"]) for entry in published}


def test_bnut_has_one_recording_per_class_in_file_order(directory):
    description, recordings = bnut.load()
    (directory / "Noload").mkdir()
    for number in range(2, 27):
        colour = description.layout.palette[9 * number]
        Image.new("RGB", (32, 24), colour).save(directory / "Noload" / f"{number:03}.bmp")
    (healthy,) = (recording for recording in recordings if recording.label == description.healthy)
    levels = [frame.mean() for frame in healthy.load()]
    assert len(recordings) == 11
    assert levels == pytest.approx(9 * np.arange(2, 27) * 255 / 241, abs=0.5)


def test_adi_has_every_class_twice_at_every_speed(directory):
    _, recordings = adi.load()
    counts = Counter(
        (recording.label, recording.condition, recording.facts.rpm) for recording in recordings
    )
    assert list(counts.values()) == [2] * 13 * 5
    (directory / recordings[0].path).write_text(
        "0;1 ;2 ;3 ;7 ;8 ;9\n5e-005;4 ;5 ;6 \n1e-4;1 ;1 ;1 \n"
    )
    np.testing.assert_array_equal(recordings[0].load(), [[1, 4, 1], [2, 5, 1], [3, 6, 1]])


def test_itsc_parses_label_and_repetition_and_skips_system_files(directory):
    with ZipFile(directory / "Cropped_Signals_SF.zip", "w") as zip_file:
        for state, repetition in [("HLT", 2), ("A0_B3_C0", 5), ("HLT", 1)]:
            member = f"Cropped_Signals_SF/SC_{state}/SC_{state}_00{repetition}.csv"
            zip_file.writestr(member, "1,2,3\n4,5,6\n")
            zip_file.writestr(f"__MACOSX/{member}", "system_file")
    _, recordings = itsc.load()
    assert [recording.name for recording in recordings] == ["B30-5", "healthy-1", "healthy-2"]
    np.testing.assert_array_equal(recordings[0].load(), [[1, 4], [2, 5], [3, 6]])


def test_cwru_takes_ten_seconds_of_each_end_with_its_own_orders(directory):
    ramp = np.arange(121_000.0)[:, None] % 7
    savemat(directory / "105.mat", {"X105_DE_time": ramp, "X105_FE_time": -ramp, "i": 1})
    drive_end, fan_end, *_ = cwru.load()[1]
    assert (drive_end.label, drive_end.facts.bpfo) == ("inner", 3.5848)
    assert (fan_end.label, fan_end.facts.bpfo) == ("healthy", 3.0530)
    np.testing.assert_array_equal(fan_end.load(), -ramp[:120_000].T)


def test_cwru_folds_share_neither_a_bearing_nor_a_healthy_sensor(directory):
    description, recordings = cwru.load()
    by_name = {recording.name: recording for recording in recordings}
    assert len(set(description.folds)) == 100
    for fold in description.folds:
        train, test = ([by_name[name] for name in part] for part in (fold.train, fold.test))
        assert (len(train) * cwru.DURATION_S, len(test) * cwru.DURATION_S) == (720, 360)
        assert not {recording.specimen for recording in train} & {
            recording.specimen for recording in test
        }
        ends = [{e.name[-2:] for e in part if e.label == "healthy"} for part in (train, test)]
        assert ends in ([{"DE"}, {"FE"}], [{"FE"}, {"DE"}])


def test_lapisco_joins_1325_rows_without_the_operating_columns(shared, tmp_path, monkeypatch):
    with tarfile.open(shared / "data" / "lapisco.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setenv(MIRROR_VARIABLE, str(tmp_path))
    description, recordings = load_public_dataset("lapisco")
    sensors = {channel.name: channel.sensor for channel in description.layout.channels}
    assert np.concatenate([recording.load() for recording in recordings]).shape == (
        1325,
        len(sensors),
    )
    assert Counter(sensors.values()) == {"flux": 18, "current": 54, "vibration": 54}
    assert sensors["flux/fx1_R"] == "flux"
    assert not [name for name in sensors if "rms" in name.lower()]


@pytest.mark.parametrize(
    ("dataset", "column", "expected"),
    [
        ("uestc", "condition", dict.fromkeys(["healthy", "inner", "outer", "ball"], 4)),
        ("hit", "specimen", dict.fromkeys(["healthy", "inner", "outer"], 2)),
        ("cwru-normal", "condition", {"healthy": 4}),
        ("liman", "condition", {"healthy": 6, "broken_bar": 6, "bearing": 6, "stator_short": 3}),
    ],
)
def test_each_class_has_its_held_out_groups(directory, dataset, column, expected):
    _, recordings = load_public_dataset(dataset)
    groups = {(recording.label, getattr(recording, column)) for recording in recordings}
    assert Counter(label for label, _ in groups) == expected
    assert len({recording.name for recording in recordings}) == len(recordings)


def test_cwru_normal_ignores_the_variables_of_another_file(directory):
    samples = np.random.default_rng(0).normal(size=(4, 500, 1))
    names = ["X098_DE_time", "X098_FE_time", "X099_DE_time", "X099_FE_time"]
    savemat(directory / "99.mat", dict(zip(names, samples, strict=True)))
    description, recordings = load_public_dataset("cwru-normal")
    (recording,) = (recording for recording in recordings if recording.name == "99_FE")
    assert (description.layout.sample_rate, recording.facts.rpm) == (48_000, 1750)
    np.testing.assert_array_equal(recording.load(), samples[3].T)


def test_liman_loads_three_simultaneous_phases_or_the_vibration(directory):
    samples = np.random.default_rng(0).normal(size=(4, 2000))
    rows = [row for row in liman.list_rows() if row.recording == "1st_load_0-2"]
    times = [row.time.timestamp() for row in rows]
    assert len(set(times[:3])) == 1 and abs(times[3] - times[0]) < 20
    for row, values in zip(rows, samples, strict=True):
        lines = [f"{i},{1000 * i / row.sample_rate},{value}" for i, value in enumerate(values)]
        Path(row.path).parent.mkdir(parents=True)
        Path(row.path).write_text("\n".join([",0,1", *lines]))
    for sensor, expected in [("current", samples[:3]), ("vibration", samples[3:])]:
        recording = load_public_dataset("liman", [sensor])[1][1]
        assert recording.load() == pytest.approx(expected, abs=1e-6)
    with pytest.raises(MotordiagError, match="sensors is all, but liman has"):
        load_public_dataset("liman", ["all"])


def test_pronostia_has_the_published_times_and_speeds(shared, directory):
    _, recordings = load_public_dataset("pronostia")
    actual = [
        (recording.path, recording.elapsed_s, recording.facts.rpm) for recording in recordings
    ]
    published = read_rows(shared / "data" / "pronostia.csv")
    assert actual == sorted((r["name"], int(r["elapsed_s"]), int(r["rpm"])) for r in published)
