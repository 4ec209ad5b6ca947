import numpy as np
import pytest
import soundfile


def get_names(description):
    return [channel.name for channel in description.layout.channels]


def test_rates_units_and_channel_order_are_unified(rig):
    rig.write_classes(names=("x [g]", "y [g]"))
    outlier = rig.make_tones(rate=4000)
    rig.write_csv("worn/outlier.csv", outlier[::-1] * 9.80665, ("Y [m/s²]", "X [m/s²]"), rate=4000)
    description, recordings = rig.load_dataset()
    assert description.layout.sample_rate == 1000
    assert {(c.sensor, c.unit) for c in description.layout.channels} == {("vibration", "g")}
    assert (recordings["worn/outlier.csv"].load() - outlier[:, ::4]).std() < 0.06
    assert "worn/outlier.csv: is resampled from 4000 Hz to 1000 Hz." in description.notes
    assert "worn/outlier.csv: values in m/s² are converted to g." in description.notes


def test_file_to_predict_does_not_change_the_layout(rig):
    rig.write_classes()
    rig.write_csv("new.csv", rate=500)
    rig.write_manifest("path,label", "healthy,healthy", "worn,worn", "new.csv,")
    assert rig.load_dataset()[1]["new.csv"].load().shape == (2, 1000)


def test_unit_that_cannot_be_converted_is_rejected(rig):
    rig.write_classes(names=("x [g]",))
    rig.write_csv("worn/volts.csv", names=("x [V]",))
    assert rig.list_errors()[0].startswith("worn/volts.csv: has x in V, which cannot be converted")


def test_rate_is_required_and_an_exact_rate_overrides_the_default(rig):
    rig.write_classes(rate=None)
    assert "1.csv and every other file: states no sample rate" in rig.list_errors()[0]
    rig.write_csv("worn/timed.csv", rate=500)
    assert rig.load_dataset(sample_rate=1000)[0].layout.sample_rate == 500
    assert "timed.csv: states 500 Hz exactly" in rig.get_notes(sample_rate=1000)


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("sample_rate", 2000, "was sampled at 1000 Hz, but its rate is given as 2000 Hz"),
        ("unit", "mg", "has x in g, but its unit is given as mg"),
        ("channels", "x+z", "its channels are given as x, z, but it has x, y"),
    ],
)
def test_manifest_that_contradicts_the_file_is_rejected(rig, column, cell, cause):
    rig.write_classes(names=("x [g]", "y [g]"))
    rig.write_manifest(f"path,label,{column}", "healthy,healthy,", f"worn/1.csv,worn,{cell}")
    assert rig.list_errors()[0].startswith(f"worn/1.csv: {cause}")


def test_file_without_header_is_matched_by_position(rig):
    rig.write_classes()
    unnamed = rig.write_csv("healthy/0.csv", names=("", ""), rate=None)
    description, recordings = rig.load_dataset(sample_rate=1000)
    assert get_names(description) == ["x", "y"]
    assert recordings["healthy/0.csv"].load() == pytest.approx(unnamed, abs=1e-5)


def test_extra_and_constant_channels_are_dropped(rig):
    for name in ("healthy/1", "healthy/2", "worn/1"):
        rig.write_csv(f"{name}.csv", rig.make_tones() * [[1], [0]], ("x", "unused"))
    rig.write_csv("worn/2.csv", rig.make_tones(3) * [[1], [0], [1]], ("x", "unused", "spare"))
    assert get_names(rig.load_dataset()[0]) == ["x"]
    assert "unused is dead or constant in every file" in rig.get_notes()
    assert "worn/2.csv: spare is left out" in rig.get_notes()


def test_serial_number_in_channel_names_is_ignored(rig):
    rig.write_csv("healthy/97.csv", names=("X097_DE_time", "X097_FE_time"))
    swapped = rig.write_csv("worn/105.csv", names=("X105_FE_time", "X105_DE_time"))
    assert rig.load_dataset()[1]["worn/105.csv"].load() == pytest.approx(swapped[::-1], abs=1e-5)


def test_sensors_of_one_recording_are_joined_at_the_faster_rate(rig):
    rows = []
    for label in ("healthy", "worn"):
        rig.write_csv(f"{label}_i.csv", rig.make_tones(3), [""], rate=None)
        vibration = rig.write_csv(f"{label}_v.csv", rig.make_tones(1, 4000, 2), [""], rate=None)
        rows += [
            f"{label}_i.csv,{label},1,current,1000,",
            f"{label}_v.csv,{label},1,vibration,4000,900",
        ]
    rig.write_manifest("path,label,recording,sensor,sample_rate,rpm", *rows)
    assert "differ in length (current 1 s, vibration 2 s)" in rig.list_errors()[0]
    description, recordings = rig.load_dataset(min_duration_ratio=0.5)
    assert get_names(description) == ["current.ch1", "current.ch2", "current.ch3", "vibration.ch1"]
    assert recordings["1 | worn"].load()[3] == pytest.approx(vibration[0, :4000], abs=1e-5)
    assert recordings["1 | worn"].facts.rpm == 900
    assert "cut to the shortest" in rig.get_notes(min_duration_ratio=0.5)


def test_files_with_the_same_channels_are_concatenated(rig):
    rig.write_csv("healthy/1.csv")
    first, second = rig.write_csv("worn/2.csv"), rig.write_csv("worn/10.csv", names=("y", "x"))
    rig.write_manifest("path,label,recording", "healthy,healthy,", "worn,worn,run")
    expected = np.hstack([first, second[::-1]])
    assert rig.load_dataset()[1]["run"].load() == pytest.approx(expected, abs=1e-5)


def test_recording_has_one_specimen(rig):
    rig.write_classes()
    rig.write_manifest(
        "path,label,recording,specimen",
        "healthy,ok,,",
        "worn/1.csv,worn,r,a",
        "worn/2.csv,worn,r,b",
    )
    assert rig.list_errors()[0].startswith("worn/2.csv: its `specimen` differs")


def test_channels_of_one_file_may_differ_in_label(rig):
    samples = rig.write_csv("a.csv", names=("DE", "FE"))
    rig.write_manifest("path,label,channels,bpfo", "a.csv,worn,de,3.58", "a.csv,healthy,2,3.05")
    recordings = rig.load_dataset()[1]
    assert recordings["a.csv | healthy"].load() == pytest.approx(samples[1:], abs=1e-5)
    assert recordings["a.csv | worn"].facts.bpfo == 3.58


def test_rows_may_give_each_channel_its_sensor(rig):
    rig.write_classes(1)
    rows = [
        f"{c}/1.csv,{c},{rest}" for c in ("healthy", "worn") for rest in ("x,flux", "y,current")
    ]
    rig.write_manifest("path,label,channels,sensor", *rows)
    assert [channel.sensor for channel in rig.load_dataset()[0].layout.channels] == [
        "flux",
        "current",
    ]


def test_clipped_channel_is_rejected_unless_it_is_left_out(rig):
    rig.write_classes()
    rig.write_csv("worn/2.csv", rig.make_tones().clip(-1.5, 1.5))
    assert [error[:24] for error in rig.list_errors()] == ["worn/2.csv: y is clipped"]
    rig.write_manifest("path,label,channels", "healthy,healthy,x", "worn,worn,x")
    assert rig.list_errors() == []


@pytest.mark.parametrize(("label", "cause"), [("healthy", "tested on"), ("worn", "two labels")])
def test_duplicate_is_detected_in_another_format_order_and_length(rig, label, cause):
    rig.write_classes()
    samples = rig.write_csv("healthy/1.csv")
    soundfile.write(rig.make_path(f"{label}/copy.wav"), samples[::-1, :800].T / 4, 1000)
    (error,) = rig.list_errors()
    assert error.startswith(f"{label}/copy.wav: is a duplicate")
    assert "healthy/1.csv" in error and cause in error


def test_one_shared_channel_is_not_a_duplicate(rig):
    reference = rig.make_tones(1)
    for label in ("healthy", "worn"):
        rig.write_csv(f"{label}/1.csv", np.vstack([reference, rig.make_tones(1)]))
    assert rig.list_errors() == []


def test_label_confounded_with_rate_length_or_operating_point_is_noted(rig):
    rig.write_classes()
    assert "follows" not in rig.get_notes()
    for number in (1, 2):
        rig.write_csv(f"bent/{number}.csv", rig.make_tones(rate=2000, seconds=2), rate=2000)
    rig.write_manifest(
        "path,label,condition", "healthy,healthy,idle", "worn,worn,idle", "bent,bent,full"
    )
    for cause in ("sample rate", "length", "operating point"):
        assert f"\nbent: the label follows the {cause}" in rig.get_notes()


def test_single_specimens_and_single_recordings_are_noted(rig):
    rig.write_classes()
    rig.write_manifest(
        "path,label,specimen", "healthy/1.csv,ok,a", "healthy/2.csv,ok,b", "worn/1.csv,worn,c"
    )
    for note in ("worn: the class has a single specimen", "worn: a class with a single recording"):
        assert f"\n{note}" in rig.get_notes()
    assert "No class is labelled 'healthy'" in rig.get_notes()
