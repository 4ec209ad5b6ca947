import pickle

import pytest

from motordiag.datasets.directory import load_directory
from motordiag.datasets.store import RecordingStore
from motordiag.datasets.writing import write_store
from motordiag.errors import MotordiagError


def get_labels(rig, **options):
    return {name: recording.label for name, recording in rig.load_dataset(**options)[1].items()}


def test_linked_directory_is_stored_and_not_modified(rig, tmp_path):
    rig.write_classes()
    written = rig.write_csv("worn/10.csv")
    before = sorted(rig.directory.rglob("*"))
    (tmp_path / "source").symlink_to(rig.directory)
    description, recordings = load_directory(tmp_path / "source", rig.make_params(), name="rig")
    write_store(tmp_path, description, pickle.loads(pickle.dumps(recordings)))
    store = RecordingStore(tmp_path)
    assert [*store.recordings["path"]][2:] == ["worn/1.csv", "worn/2.csv", "worn/10.csv"]
    assert store.open_array(store.recordings.iloc[-1]) == pytest.approx(written, abs=1e-5)
    assert (description.healthy, description.layout.sample_rate) == ("healthy", 1000)
    assert sorted(rig.directory.rglob("*")) == before


def test_one_exception_lists_every_error_by_relative_path(rig):
    rig.write_classes()
    rig.make_path("worn/empty.csv").touch()
    rig.write_csv("worn/dead.csv", rig.make_tones() * [[1], [0]])
    rig.write_csv("worn/untimed.csv", rate=None)
    rig.write_csv("worn/other.csv", names=("x", "z"))
    with pytest.raises(MotordiagError, match="rig has 4 problems") as error:
        load_directory(rig.directory, rig.make_params(), name="rig")
    named = {line.split(":")[0] for line in str(error.value).split("\n- ")[1:]}
    assert named == {f"worn/{name}.csv" for name in ("empty", "dead", "untimed", "other")}


@pytest.mark.parametrize(
    ("ok", "bad"),
    [
        ("ok/a.CSV", "bad/day 1/b.csv"),
        ("archive/data/ok/a.csv", "archive/data/bad/b.csv"),
        ("train/ok/a.csv", "test/bad/b.csv"),
    ],
)
def test_class_is_found_among_nested_directories(rig, ok, bad):
    rig.write_csv(ok)
    rig.write_csv(bad)
    for system_file in (".DS_Store", "__MACOSX/ok/._a.csv", "ok/Thumbs.db", "ok/README.txt"):
        rig.make_path(system_file).write_text("system_file")
    assert get_labels(rig) == {ok: "ok", bad: "bad"}


def test_healthy_class_marks_the_level_of_the_classes(rig):
    for name in ("m1/Исправен/a.csv", "m1/износ/a.csv", "m2/исправен /a.csv"):
        rig.write_csv(name)
    assert [*get_labels(rig, healthy="исправен").values()] == ["износ", "исправен", "исправен"]
    assert "m1, m2: the classes of these directories are pooled" in rig.get_notes(
        healthy="исправен"
    )


def test_files_that_are_left_out_are_noted(rig):
    rig.write_classes()
    rig.write_csv("stray.csv")
    rig.write_frame("worn/photo.png")
    assert "stray.csv: is left out" in rig.get_notes()
    assert "worn/photo.png: is left out" in rig.get_notes()


def test_single_class_is_rejected(rig):
    assert "No signals have a label" in rig.list_errors()[0]
    rig.write_csv("worn/a.csv")
    assert "All labelled signals are 'worn'" in rig.list_errors()[0]


def test_manifest_may_use_windows_paths_any_case_and_directories(rig):
    rig.write_classes()
    rig.write_csv("new.csv")
    rig.write_manifest(
        "path,label",
        r".\HEALTHY\1.csv,Healthy ",
        r"C:\data\rig\healthy\2.csv,healthy",
        "worn,worn",
        f"{rig.directory}/new.csv,",
    )
    assert [*get_labels(rig).values()] == ["healthy", "healthy", "", "worn", "worn"]


@pytest.mark.parametrize(
    "path", ["../out.csv", "/data/out.csv", "D:/out.csv", "worn/../../out.csv"]
)
def test_manifest_path_outside_the_directory_is_rejected(rig, path):
    rig.write_classes()
    rig.write_csv("../out.csv")
    rig.write_manifest("path,label", "healthy,healthy", f"{path},worn", "gone.csv,worn")
    outside, gone = rig.list_errors()
    assert outside.startswith(f"{path}: is in the manifest but outside")
    assert gone.startswith("gone.csv: is in the manifest, but not in the directory")


def test_linked_subdirectory_is_rejected(rig, tmp_path):
    rig.write_classes()
    rig.make_path("bent").symlink_to(tmp_path)
    assert [error[:31] for error in rig.list_errors()] == ["bent: is a link to a directory,"]


def test_manifest_in_another_format_is_rejected(rig):
    rig.write_classes()
    rig.make_path("manifest.xlsx").touch()
    assert rig.list_errors() == ["manifest.xlsx: is not read. Save it as manifest.csv."]
