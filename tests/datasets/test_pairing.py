"""Two data sets in common terms: class names, channels, units and levels."""

import numpy as np
import pytest

from motordiag.datasets.pairing import pair_datasets
from motordiag.datasets.store import DatasetDescription
from motordiag.datasets.taxonomy import get_fault, map_labels
from motordiag.datasets.writing import Recording
from motordiag.errors import MotordiagError
from motordiag.layout import Channel, FrameLayout, SignalLayout, TableLayout


def make_layout(*channels):
    """Each channel is its name, then optionally its sensor and unit, separated by spaces."""
    keys = ("name", "sensor", "unit")
    fields = (dict(zip(keys, channel.split(), strict=False)) for channel in channels)
    return SignalLayout(channels=[Channel(**values) for values in fields], sample_rate=1000)


def make_dataset(layout=None, labels="healthy worn", origin="folder", values=None):
    """The first label is the healthy one. Channel k holds the value k + 1."""
    layout, labels = layout or make_layout("x"), labels.split()
    if values is None:
        values = np.arange(1, len(layout.channels) + 1, dtype=np.float32)[:, None].repeat(4, 1)
    description = DatasetDescription(
        name=origin, origin=origin, credit="", layout=layout, healthy=labels[0]
    )
    return description, [Recording(name=name, label=name, load=lambda: values) for name in labels]


def pair_labels(training, test):
    sides = pair_datasets(training, test, sensors=["all"])
    return [" ".join(recording.label for recording in side[1]) for side in sides]


def align_test_set(layout, test_layout, sensors=("all",)):
    _, (description, recordings) = pair_datasets(
        make_dataset(layout), make_dataset(test_layout), sensors=sensors
    )
    return description, recordings[0].load()[:, 0].tolist()


@pytest.mark.parametrize(
    ("labels", "fault"),
    [
        ("inner inner_light inner_heavy", "inner"),
        ("imbalance_very_light UNB0 U", "imbalance"),
        ("A10 C40 A&C&B30 high1 low3 stator_short", "stator_short"),
        ("HB OB 1BRB broken_bar", "broken_bar"),
        ("bent_shaft", "bent_shaft"),
        ("Rotor-0", "Rotor-0"),
    ],
)
def test_variants_map_to_their_fault(labels, fault):
    assert set(map(get_fault, labels.split())) == {fault}


def test_bearing_parts_merge_only_for_a_set_that_names_no_part():
    labels = ["inner_light", "outer"]
    assert [*map_labels(labels, ["bearing"], is_other_built_in=True).values()] == ["bearing"] * 2
    assert [*map_labels(labels, ["ball"], is_other_built_in=True).values()] == ["inner", "outer"]


def test_public_sets_meet_in_the_taxonomy():
    training = make_dataset(labels="Noload inner_light inner_heavy", origin="public")
    test = make_dataset(labels="healthy inner ball_light", origin="public")
    assert pair_labels(training, test) == ["Noload inner inner", "Noload inner ball"]


def test_directory_labels_are_never_renamed():
    public = make_dataset(labels="healthy inner_light inner_heavy outer_light", origin="public")
    directory = make_dataset(labels="normal inner_heavy outer")
    expected = ["normal inner_light inner_heavy outer", "normal inner_heavy outer"]
    assert pair_labels(public, directory) == expected
    assert pair_labels(directory, public) == expected[::-1]
    other = make_dataset(labels="normal inner")
    assert pair_labels(directory, other) == ["normal inner_heavy outer", "normal inner"]


def test_sets_without_a_shared_class_are_refused():
    description, recordings = make_dataset(labels="good bad")
    test = description.model_copy(update={"healthy": None}), recordings
    with pytest.raises(MotordiagError, match="classes good, bad, and folder has healthy, worn"):
        pair_labels(make_dataset(), test)


def test_channels_are_ordered_by_name_and_converted():
    layout = make_layout("x vibration m/s2", "y vibration m/s2", "i current A")
    test_layout = make_layout("z vibration g", "Y vibration m/s2", "x vibration g", "i current A")
    description, values = align_test_set(layout, test_layout, ["vibration"])
    assert description.layout.channels == layout.channels[:2]
    assert values == pytest.approx([3 * 9.80665, 2])
    assert {"z is left out, because the training set lacks it."} < set(description.notes)
    assert "Values in g are converted to m/s2." in description.notes


def test_channels_without_counterpart_are_kept_in_the_training_unit():
    layout, test_layout = make_layout("a vibration g"), make_layout("x vibration mg", "y")
    description, values = align_test_set(layout, test_layout)
    assert description.layout == make_layout("x vibration g", "y vibration g")
    assert values == pytest.approx([0.001, 2])
    assert "Only one of the two sets states a unit, g" in description.notes[-1]


def test_unit_of_another_quantity_is_kept_and_noted():
    description, values = align_test_set(make_layout("x vibration g"), make_layout("x vibration V"))
    assert (description.layout.channels[0].unit, values) == ("V", [1])
    assert description.notes == ("Values stay in V, which cannot be converted to g.",)


@pytest.mark.parametrize(
    ("test_layout", "message"),
    [
        (make_layout("x flux"), "it holds flux, but the model is trained on current and vibration"),
        (make_layout("x current", "y vibration"), "x is current, but the training set's x is vib"),
        (TableLayout(channels=[Channel(name="x")]), "of the kind 'features'"),
    ],
)
def test_other_sensors_and_kinds_are_refused(test_layout, message):
    with pytest.raises(MotordiagError, match=message):
        align_test_set(make_layout("x vibration", "y current"), test_layout)


def test_frames_keep_their_temperatures():
    def make_frames(unit, span):
        layout = FrameLayout(height=1, width=3, unit=unit, span=span)
        return make_dataset(layout, values=np.array([[[0, 51, 255]]], np.uint8))

    training = make_frames("celsius", (0, 100))
    _, test = pair_datasets(training, make_frames("celsius", (20, 120)), sensors=[])
    assert np.concatenate(list(test[1][0].load())).tolist() == [[[51, 102, 255]]]
    with pytest.raises(MotordiagError, match="8-bit levels, which have no known relation"):
        pair_datasets(training, make_frames("level", (0, 255)), sensors=[])
