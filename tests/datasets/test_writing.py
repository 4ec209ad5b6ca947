from functools import partial

import numpy as np

from motordiag.datasets.store import DatasetDescription, RecordingStore, get_facts
from motordiag.datasets.writing import Recording, write_store
from motordiag.layout import Facts, FrameLayout, SignalLayout


def write_recording(directory, layout, *recordings):
    description = DatasetDescription(
        name="données", origin="folder", credit="", layout=layout, healthy=None
    )
    write_store(directory, description, recordings)
    assert RecordingStore(directory).description == description
    return RecordingStore(directory), RecordingStore(directory).recordings.to_dict("records")


def test_signal_round_trips_with_text_and_facts(tmp_path):
    samples = np.arange(10.0).reshape(5, 2).T
    recording = Recording(
        name="../007", label="NA", facts=Facts(rpm=1750.5), load=partial(np.asarray, samples)
    )
    store, (row,) = write_recording(tmp_path, SignalLayout(channels=(), sample_rate=1), recording)
    assert (row["recording"], row["label"], row["specimen"]) == ("../007", "NA", "")
    assert get_facts(row) == recording.facts
    assert row["length"] == 5
    np.testing.assert_array_equal(store.open_array(row), samples.astype(np.float32), strict=True)


def test_frames_are_written_in_blocks(tmp_path):
    frames = np.arange(60, dtype=np.uint8).reshape(3, 4, 5)
    recording = Recording(name="a", label="", load=partial(iter, [frames[:1], frames[1:]]))
    store, (row,) = write_recording(tmp_path, FrameLayout(height=4, width=5), recording)
    assert row["length"] == 3
    np.testing.assert_array_equal(store.open_array(row), frames, strict=True)
