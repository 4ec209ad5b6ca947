import shlex

import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

from motordiag.cli import app
from motordiag.errors import MotordiagError


def run_check(*arguments):
    argv = ["check", *map(str, arguments)]
    return CliRunner().invoke(app, argv, catch_exceptions=False).stdout


@pytest.fixture
def params(root, tmp_path, monkeypatch):
    """Make the working directory a repository's root."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "params.yaml").write_bytes((root / "params.yaml").read_bytes())
    return tmp_path / "params.yaml"


def test_valid_directory_prints_summary_protocol_and_commands(rig, params):
    rig.write_classes(rate=None)
    text = run_check("rig", "--sample-rate", 1000)
    assert "worn: 2 recordings, 2 s" in text and "Protocol: recording" in text
    assert (
        "dvc exp run evaluate@gramian -S gramian.dataset=rig -S gramian.acquire.sample_rate=1000"
    ) in text


def test_frames_select_the_thermal_study(rig, params):
    for index in range(8):
        rig.write_frame(f"healthy/{index}.png")
        rig.write_frame(f"hot/{index}.png")
    rig.make_path("hot/log.csv").write_text("time,load\n0,1\n1,3\n2,2\n")
    text = run_check("rig")
    assert "Protocol: time" in text and text.count("dvc exp run") == 1
    assert "evaluate@thermal -S thermal.dataset=rig\n" in text


def test_all_errors_are_reported_together(rig, params):
    rig.write_classes()
    rig.write_csv("worn/short.csv", rig.make_tones(seconds=0.3))
    rig.write_csv("worn/dead.csv", rig.make_tones() * [[1], [0]])
    rig.make_path("worn/empty.csv").touch()
    rig.make_path("healthy/copy.csv").write_bytes(rig.make_path("worn/1.csv").read_bytes())
    with pytest.raises(MotordiagError, match="rig has 4 problems") as error:
        run_check("rig", "--study", "ensemble")
    assert all(f"{name}.csv" in str(error.value) for name in ("short", "dead", "empty", "copy"))


def test_error_of_every_file_is_one_line(rig):
    rig.write_classes(rate=None)
    with pytest.raises(MotordiagError) as error:
        run_check(rig.directory)
    _, line = str(error.value).splitlines()
    assert line.startswith("- healthy/1.csv and every other file: states no sample rate")


def test_options_of_the_first_study_are_passed_to_the_others(rig, params):
    rig.write_classes(3, rate=None)
    values = yaml.safe_load(params.read_bytes())
    values["timefreq"]["acquire"]["sample_rate"] = 1000
    values["timefreq"]["acquire"]["quality"]["clipped_ratio"] = 4
    params.write_text(yaml.safe_dump(values))
    text = run_check("rig")
    assert "-S ensemble.acquire.sample_rate=1000" in text
    assert "-S ensemble.acquire.quality.clipped_ratio=4" in text


@pytest.mark.parametrize("name", ["itsc", "2024", "null", "a,b=c", "it's (é)", 'a"b', "[x]~"])
def test_dvc_parses_the_printed_directory(rig, params, name):
    from dvc.utils.hydra import apply_overrides

    rig.write_classes()
    directory = rig.directory.rename(rig.directory.with_name(name))
    command = shlex.split(run_check(name, "--study", "gramian").strip().splitlines()[-1])
    apply_overrides(params, command[-1:])
    dataset = yaml.safe_load(params.read_bytes())["gramian"]["dataset"]
    assert dataset != "itsc" and params.parent / dataset == directory


@pytest.mark.parametrize("seconds", [0.1, 0.5, 0.6])
def test_class_is_rejected_by_name_exactly_if_train_fails(rig, params, seconds):
    for number in range(3):
        rig.write_csv(f"healthy/{number}.csv")
    rig.write_csv("rare/1.csv", rig.make_tones(seconds=seconds))
    if seconds < 0.6:
        with pytest.raises(MotordiagError, match=r"gramian cannot train\..*class,? 'rare'"):
            run_check("rig", "--study", "gramian")
        with pytest.raises(MotordiagError):
            rig.train()
    else:
        assert "No problems" in run_check("rig", "--study", "gramian")
        assert rig.train().folds_directory.is_dir()


def test_study_that_cannot_train_gets_a_caveat_and_no_command(rig, params):
    rig.write_classes()
    text = run_check("rig")
    assert "ensemble cannot train. The class 'healthy'" in text and "evaluate@ensemble" not in text


def test_study_whose_window_exceeds_every_recording_gets_one_line(rig, params):
    for name in (f"{label}/{number}.csv" for label in ("healthy", "worn") for number in range(3)):
        rig.write_csv(name, rig.make_tones(seconds=0.4))
    text = run_check("rig")
    assert "- ensemble cannot train: healthy/0.csv and 5 more are shorter than its window" in text
    assert "Remove" not in text and "evaluate@gramian" in text
    with pytest.raises(MotordiagError, match="ensemble cannot train: healthy/0"):
        run_check("rig", "--study", "ensemble")


def test_refusal_names_the_joined_class_that_causes_it(rig, params):
    for number in range(8):
        rig.write_array(f"worn/{number}.npy", rig.rng.normal(size=(1, 1000)))
        rig.write_array(f"healthy/{number}.npy", rig.rng.normal(0, number + 1, (1, 1000)))
    with pytest.raises(MotordiagError, match=r"Files of 'worn' were joined.*`recording`"):
        run_check("rig", "--study", "ensemble", "--sample-rate", 1000)


def test_temperature_matrices_select_the_thermal_study(rig, params):
    for name in (f"{label}/{index}.csv" for label in ("healthy", "hot") for index in range(8)):
        np.savetxt(rig.make_path(name), rig.rng.normal(30, 1, (60, 80)), "%.2f", ",")
    rig.write_manifest("path,label", "healthy,healthy", "hot,hot")
    assert "evaluate@thermal" in run_check("rig")
