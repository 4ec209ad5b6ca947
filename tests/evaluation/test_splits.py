from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motordiag.config import SplitParams
from motordiag.datasets.store import DatasetDescription, WindowDataset
from motordiag.errors import MotordiagError
from motordiag.evaluation.splits import Splitter
from motordiag.layout import SignalLayout

PARAMS = {"protocol": "auto", "max_folds": 4, "folds": "all", "time_share": 0.3, "time_gap": 0.05}
PARAMS |= {"shuffles": 1, "test_share": 0.2, "validation_share": 0.2, "trials": 1, "seed": 0}
DESCRIPTION = DatasetDescription(
    name="x",
    origin="folder",
    credit="",
    layout=SignalLayout(channels=(), sample_rate=1),
    healthy=None,
)


@pytest.fixture(scope="module")
def make_splitter(tmp_path_factory):
    def build_splitter(
        recording_count, *, windows=40, stride=1, specimen="", condition="", **overrides
    ):
        rows = [
            {
                "recording": f"{label}{k}",
                "label": label,
                "specimen": specimen.format(label=label, k=k),
                "condition": condition.format(label=label, k=k),
                "windows": windows,
                "rows": 2 * windows,
            }
            for label, k in product("abc", range(recording_count))
        ]
        dataset = WindowDataset(tmp_path_factory.mktemp("dataset"))
        dataset.create(DESCRIPTION, pd.DataFrame(rows), row=np.zeros(1))
        return Splitter(dataset, tuple("abc"), stride, SplitParams(**PARAMS | overrides))

    return build_splitter


def list_held_out_splits(splitter):
    return [splitter.split(key) for key in splitter.list_folds() if key.protocol != "paper"]


@pytest.mark.parametrize(
    ("recording_count", "names", "protocol"),
    [
        (3, {"specimen": "{label}{k}", "condition": "{k}"}, "specimen"),
        (3, {"specimen": "{label}", "condition": "{k}"}, "condition"),
        (3, {"condition": "{label}"}, "recording"),
        (1, {}, "time"),
    ],
)
def test_default_protocol_is_strictest_allowed(make_splitter, recording_count, names, protocol):
    assert make_splitter(recording_count, **names).protocol == protocol


@given(
    recording_count=st.integers(2, 9),
    specimen=st.sampled_from(["", "{k}", "{label}{k}"]),
    stride=st.integers(1, 5),
)
def test_groups_are_disjoint_and_tested_once(make_splitter, recording_count, specimen, stride):
    splitter = make_splitter(recording_count, specimen=specimen, stride=stride)
    tested = []
    for split in list_held_out_splits(splitter):
        assert not set(splitter.get_groups(split.train)) & set(splitter.get_groups(split.test))
        assert (splitter.dataset.get_window_indices(split.test) % stride == 0).all()
        tested += set(splitter.get_groups(split.test))
        for training, validation in split.inner:
            assert set(training) | set(validation) <= set(split.train)
            assert set(splitter.targets[training]) == {0, 1, 2}
            assert len(validation) and not set(training) & set(validation)
            assert recording_count == 2 or not set(splitter.get_groups(training)) & set(
                splitter.get_groups(validation)
            )
    assert sorted(tested) == sorted(set(splitter.get_groups(splitter.split_all_data().train)))


@given(windows=st.integers(30, 90), stride=st.integers(1, 5))
def test_time_split_shares_no_samples(make_splitter, windows, stride):
    splitter = make_splitter(1, windows=windows, stride=stride)
    (split,) = list_held_out_splits(splitter)
    for early, late in [(split.train, split.test), *split.inner]:
        assert (
            splitter.dataset.get_window_indices(late).min()
            - splitter.dataset.get_window_indices(early).max()
            > stride
        )


def test_time_split_without_gap_trains_on_first_70_percent(make_splitter):
    splitter = make_splitter(1, windows=30, time_gap=0)
    (split,) = list_held_out_splits(splitter)
    assert set(splitter.dataset.get_window_indices(split.train)) == set(range(21))
    assert set(splitter.dataset.get_window_indices(split.test)) == set(range(21, 30))


def test_shuffled_split_has_configured_fractions(make_splitter):
    splitter = make_splitter(5)
    split = splitter.split(splitter.list_folds()[-1])
    assert [len(rows) for rows in (*split.inner[0], split.test)] == [720, 240, 240]
    assert set(splitter.get_groups(split.test)) == set(splitter.get_groups(split.train))


def test_too_few_groups_or_windows_error_names_class(make_splitter):
    with pytest.raises(MotordiagError, match=r"no specimen.*class 'a' has only one.*`recording`"):
        make_splitter(3, specimen="{label}", protocol="specimen").list_folds()
    with pytest.raises(MotordiagError, match="class 'a' has too few windows"):
        list_held_out_splits(make_splitter(1, windows=4, stride=5))
