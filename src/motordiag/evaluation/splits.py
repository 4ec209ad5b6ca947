"""Training, validation and test rows, selected from the table of recordings alone.

scikit-learn is slow to import, so only splitting imports it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from motordiag.config import SplitParams
from motordiag.datasets.store import WindowDataset
from motordiag.errors import MotordiagError
from motordiag.layout import FrozenModel

type IndexPair = tuple[np.ndarray, np.ndarray]  # the indices to fit on, and those held out

TEST_SET_PROTOCOL = "dataset"  # one fold: all of a data set trains, and its test set tests
_PROTOCOLS = ("specimen", "condition", "recording", "time")  # the strictest first
_REMEDY = "Add recordings, or cut more windows with a shorter preprocess.window_s."


def select_classes(features: WindowDataset, fault: str) -> tuple[str, ...]:
    """Return all classes, or the healthy one and `fault`. The healthy class comes first."""
    healthy = features.description.healthy
    labels = [label for label in features.recordings["label"].unique() if label]
    faults = [label for label in labels if label != healthy]
    if fault == "all":
        return tuple(sorted(labels, key=lambda label: label != healthy))
    if healthy is None:
        raise MotordiagError(
            f"train.fault is {fault!r}, but there is no healthy class to compare it with. "
            "Name one in acquire.healthy, or use `all`."
        )
    if fault not in faults:
        raise MotordiagError(f"train.fault is {fault!r}, but should be all, {', '.join(faults)}.")
    return healthy, fault


def select_split_protocol(recordings: pd.DataFrame, strictest: str = "specimen") -> str:
    """Return the strictest protocol, up to `strictest`, that the labelled `recordings` allow."""
    candidates = _PROTOCOLS[_PROTOCOLS.index(strictest) :]
    return next(name for name in candidates if not _find_protocol_error(recordings, name))


def resolve_protocol(protocol: str, recordings: pd.DataFrame, published: str | None) -> str:
    """Return `train.protocol`, or for `auto` the strictest up to a data set's `published` one.

    A protocol that the labelled `recordings` do not allow is an error.
    """
    if protocol == "auto":
        return select_split_protocol(recordings, published or "specimen")
    if cause := _find_protocol_error(recordings, protocol):
        raise MotordiagError(
            f"train.protocol: no {protocol} can be held out, as {cause}. "
            f"Add recordings, or use `{select_split_protocol(recordings, protocol)}`."
        )
    return protocol


def _find_protocol_error(recordings: pd.DataFrame, protocol: str) -> str | None:
    if protocol == "time":
        return None
    if len(unnamed := recordings.loc[recordings[protocol] == "", "recording"]):
        return f"the recording {unnamed.iloc[0]!r} has none"
    counts = recordings.groupby("label")[protocol].nunique()
    return f"the class {counts.idxmin()!r} has only one" if counts.min() < 2 else None


class FoldKey(FrozenModel):
    """Identifies one fit. Trials and folds count from 1."""

    protocol: str
    trial: int
    fold: int

    @property
    def name(self) -> str:
        return f"{self.protocol}-trial{self.trial}-fold{self.fold}"


@dataclass(frozen=True)
class Split:
    """Ascending row indices. The `inner` folds divide `train` as the outer split divides all."""

    train: np.ndarray
    inner: list[IndexPair]
    test: np.ndarray


@dataclass(frozen=True)
class Splitter:
    """Splits the rows of `dataset` that belong to `classes`, under both protocols."""

    dataset: WindowDataset
    classes: tuple[str, ...]
    stride: int  # windows whose indices differ by this much share no samples
    params: SplitParams

    @cached_property
    def recordings(self) -> pd.DataFrame:
        """The recordings of `classes`, with their indices in the whole table."""
        return self.dataset.recordings[self.dataset.recordings["label"].isin(self.classes)]

    @cached_property
    def targets(self) -> np.ndarray:
        """The class index of each row, or −1 outside `classes`: (rows,)."""
        labels = self.dataset.recordings["label"]
        return np.asarray(pd.Index(self.classes).get_indexer(labels)[self.dataset.recording_index])

    @property
    def protocol(self) -> str:
        """The held-out protocol."""
        return TEST_SET_PROTOCOL if self.dataset.test_set else self.group_protocol

    @cached_property
    def group_protocol(self) -> str:
        """The protocol within `dataset`. One that the recordings do not allow is an error."""
        published = self.dataset.description.protocol
        return resolve_protocol(self.params.protocol, self.recordings, published)

    def get_groups(self, rows: np.ndarray) -> np.ndarray:
        """Return the group name of each row index. Under `time`, each recording is one group."""
        protocol = self.group_protocol
        names = self.dataset.recordings["recording" if protocol == "time" else protocol]
        return np.asarray(names.to_numpy()[self.dataset.recording_index[rows]])

    def list_folds(self) -> list[FoldKey]:
        """Return the key of every fit: the held-out folds of all trials, then the shuffles."""
        available = 1 if self.protocol in ("time", TEST_SET_PROTOCOL) else len(self._outer_folds)
        fold_count = available if self.params.folds == "all" else min(available, self.params.folds)
        return [
            FoldKey(protocol=protocol, trial=trial + 1, fold=fold + 1)
            for protocol, count in [(self.protocol, fold_count), ("paper", self.params.shuffles)]
            for trial in range(self.params.trials)
            for fold in range(count)
        ]

    def split(self, key: FoldKey) -> Split:
        """Return the split of one of `list_folds`. Held-out test windows do not overlap.

        Under `TEST_SET_PROTOCOL` it has no test rows: they are those of `test_splitter`.
        """
        if key.protocol == TEST_SET_PROTOCOL:
            return self.split_all_data()
        rows = self.dataset.get_rows(self.recordings.index)
        if key.protocol == "paper":
            return self._split_shuffled(rows, key)
        if key.protocol == "time":
            train, test = self._split_by_time(rows, self.params.time_share)
        else:
            train, test = self._expand_to_rows(self._outer_folds[key.fold - 1])
        return Split(train, self._make_inner_folds(train, key.fold), test)

    def split_all_data(self) -> Split:
        """Return the split of the final fit, which has no test rows."""
        rows = self.dataset.get_rows(self.recordings.index)
        return Split(rows, self._make_inner_folds(rows, 1), rows[:0])

    @cached_property
    def test_splitter(self) -> Splitter:
        """The splitter whose rows the held-out folds test: the test set's, or else this one.

        A test set is grouped by the strictest protocol that it allows, which sets the intervals.
        """
        if not self.dataset.test_set:
            return self
        params = self.params.model_copy(update={"protocol": "auto"})
        return replace(self, dataset=self.dataset.test_set, params=params)

    def select_test_rows(self, key: FoldKey) -> np.ndarray:
        """Return the test rows of a fold; those of `test_splitter` unless it is a shuffle."""
        if key.protocol != TEST_SET_PROTOCOL:
            return self.split(key).test
        test = self.test_splitter
        return test.select_nonoverlapping_rows(test.dataset.get_rows(test.recordings.index))

    def select_nonoverlapping_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return the `rows` whose window index is a multiple of `stride`."""
        return np.asarray(rows[self.dataset.get_window_indices(rows) % self.stride == 0])

    @cached_property
    def _outer_folds(self) -> list[IndexPair]:
        """Recording indices: the data set's published folds if it has any."""
        description = self.dataset.description
        if not description.folds or self.protocol != description.protocol:
            return self._split_by_group(self.recordings, self.protocol)
        names = self.recordings["recording"]
        return [
            (names.index[names.isin(fold.train)], names.index[names.isin(fold.test)])
            for fold in description.folds
        ]

    def _make_inner_folds(self, rows: np.ndarray, fold: int) -> list[IndexPair]:
        recordings = self.recordings.loc[np.unique(self.dataset.recording_index[rows])]
        protocol = select_split_protocol(recordings, self.group_protocol)
        if protocol == "time":
            return [self._split_by_time(rows, self.params.validation_share)]
        pairs = [self._expand_to_rows(pair) for pair in self._split_by_group(recordings, protocol)]
        # Networks validate on the first pair alone, so each outer fold starts with another.
        first = (fold - 1) % len(pairs)
        return pairs[first:] + pairs[:first]

    def _split_by_group(self, recordings: pd.DataFrame, column: str) -> list[IndexPair]:
        from sklearn.model_selection import LeaveOneGroupOut, StratifiedGroupKFold

        labels, groups = recordings["label"], pd.Series(pd.factorize(recordings[column])[0])
        by_class = groups.groupby(labels.to_numpy())
        count = min(self.params.max_folds, by_class.nunique().min())
        if by_class.nunique().sum() == groups.nunique():
            # Each group has one class, so a fold takes the k-th group of every class.
            folds = LeaveOneGroupOut().split(labels, groups=(by_class.rank("dense") - 1) % count)
        elif groups.nunique() <= self.params.max_folds:
            folds = LeaveOneGroupOut().split(labels, groups=groups)
        else:
            folds = StratifiedGroupKFold(count).split(labels, labels, groups)
        return [(recordings.index[train], recordings.index[test]) for train, test in folds]

    def _expand_to_rows(self, recording_indices: IndexPair) -> IndexPair:
        train, test = map(self.dataset.get_rows, recording_indices)
        return train, self.select_nonoverlapping_rows(test)

    def _split_by_time(self, rows: np.ndarray, test_fraction: float) -> IndexPair:
        """`rows` must hold consecutive windows from the start of each recording."""
        recording_index = self.dataset.recording_index[rows]
        window_index = self.dataset.get_window_indices(rows)
        window_count = np.bincount(recording_index)[recording_index] // self.dataset.rows_per_window
        test_start = np.floor(np.round((1 - test_fraction) * window_count, 6))
        gap = np.ceil(self.params.time_gap * window_count) + self.stride - 1
        train = rows[window_index < test_start - gap]
        if missing := set(self.targets[rows]) - set(self.targets[train]):
            singles = self.recordings.drop_duplicates("label", keep=False)
            causes = [
                f"No recording can be held out, as {label!r} has only {name!r}. "
                for label, name in singles[["label", "recording"]].to_numpy()[:1]
            ]
            raise MotordiagError(
                f"The class {self.classes[min(missing)]!r} has too few windows to hold out the end "
                f"of its recordings. {''.join(causes)}{_REMEDY}"
            )
        offset = window_index - test_start
        return train, rows[(offset >= 0) & (offset % self.stride == 0)]

    def _split_shuffled(self, rows: np.ndarray, key: FoldKey) -> Split:
        from sklearn.model_selection import train_test_split

        def split_rows(candidates: np.ndarray, fraction: float) -> IndexPair:
            try:
                train, test = train_test_split(
                    candidates,
                    test_size=max(len(self.classes), round(fraction * len(rows))),
                    stratify=self.targets[candidates],
                    random_state=np.random.RandomState([self.params.seed, key.trial, key.fold]),
                )
            except ValueError:
                raise MotordiagError(
                    f"{len(rows)} windows are too few to give every class its train.test_share "
                    f"and train.validation_share. Lower those. {_REMEDY}"
                ) from None
            return np.sort(train), np.sort(test)

        train, test = split_rows(rows, self.params.test_share)
        return Split(train, [split_rows(train, self.params.validation_share)], test)
