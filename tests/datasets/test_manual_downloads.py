import numpy as np
import pytest
from scipy.io import savemat

from motordiag.datasets.public import aihub, cora
from motordiag.datasets.public.files import MIRROR_VARIABLE
from motordiag.errors import DataUnavailableError, MotordiagError

AIHUB_FILE = """\
Date,2021-03-02 09:15:00
Filename,SENSOR-0001_20210302_091400_002.dat
Data Label,벨트느슨함
Label No,04
Motor Spec,L-XYZ-01,1730,2.2,8.6,
Period,1SEC
Sample Rate,2000
RMS,1.00,2.00,3.54,
Data Length,2,
0,1,-2,3,
0.0005,-1,2,4,
"""


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv(MIRROR_VARIABLE, str(tmp_path))


def write_aihub(mirror, text, subdirectory="Training/current/2.2kW"):
    path = mirror / "aihub" / subdirectory / "L-XYZ-01" / "벨트느슨함" / "S_20210302_091400_2.csv"
    path.parent.mkdir(parents=True)
    path.write_text(text, encoding="utf-8")


def write_cora(mirror, name, frames):
    cell = np.empty((1, len(frames)), dtype=object)
    cell[0] = [np.dstack([frame] * 3) for frame in frames]
    (mirror / "cora").mkdir(exist_ok=True)
    savemat(mirror / "cora" / name, {"imagenes_celda": cell})


@pytest.mark.parametrize("module", [aihub, cora])
def test_missing_files_error_names_source_and_directory(tmp_path, module):
    with pytest.raises(DataUnavailableError) as raised:
        module.load()
    assert module.SOURCE in str(raised.value)
    assert str(tmp_path / module.DESCRIPTION.name) in str(raised.value)


@pytest.mark.parametrize("spelling", ["Label No", "Label_No"])
def test_aihub_reads_small_motors_current_by_machine_and_day(tmp_path, spelling):
    for subdirectory in (
        "Training/current/2.2kW",
        "Training/current/22kW",
        "Training/vibration/2.2kW",
    ):
        write_aihub(tmp_path, AIHUB_FILE.replace("Label No", spelling), subdirectory)
    _, (recording,) = aihub.load()
    assert (recording.label, recording.specimen) == ("belt", "L-XYZ-01 2021-03-02")
    assert recording.facts.rpm == 1730
    np.testing.assert_array_equal(recording.load(), [[1, -1], [-2, 2], [3, 4]])


@pytest.mark.parametrize(
    ("valid", "invalid", "cause"),
    [
        ("3.54", "3.70", "RMS line"),
        ("0.0005,-1,2,4,\n", "", "Data Length"),
        ("Rate,2000", "Rate,4000", "sample rate"),
        ("No,04", "No,09", "header line"),
    ],
)
def test_aihub_reports_a_corrupt_file(tmp_path, valid, invalid, cause):
    write_aihub(tmp_path, AIHUB_FILE.replace(valid, invalid))
    with pytest.raises(MotordiagError, match=rf"091400_2\.csv: .*{cause}"):
        aihub.load()[1][0].load()


def test_cora_reads_the_papers_two_supply_frequencies(tmp_path):
    frames = np.random.default_rng(0).integers(256, size=(3, 240, 320), dtype=np.uint8)
    for name in ("H_F50_S.mat", "W25_F60_S.mat", "H_F5_S.mat", "H_F15_S.mat"):
        write_cora(tmp_path, name, frames)
    _, recordings = cora.load()
    assert [(recording.label, recording.facts.supply_hz) for recording in recordings] == [
        ("H", 50),
        ("W25", 60),
    ]
    np.testing.assert_array_equal(recordings[0].load(), frames)


def test_cora_rejects_frames_of_another_size(tmp_path):
    write_cora(tmp_path, "H_F50_S.mat", np.zeros((2, 120, 160), np.uint8))
    with pytest.raises(MotordiagError, match=r"H_F50_S\.mat: has frames of 160×120"):
        cora.load()[1][0].load()
