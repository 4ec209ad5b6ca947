import shutil

import numpy as np

import motordiag


def save_runs(directory, current, gains):
    directory.mkdir()
    for number, gain in enumerate(gains):
        np.save(directory / f"{number}.npy", current * gain)
    (directory / "3.npy").write_text("truncated")
    return [f"{number}.npy" for number in range(len(gains))]


def test_workers_agree_with_one_process_in_any_working_directory(
    stored_model, current, slow_clock, tmp_path, monkeypatch
):
    for name, gains in {"first": [1, 1, 1, 1, 0, 1], "second": [1, 1, 0, 1, 1, 0]}.items():
        files = save_runs(tmp_path / name, current, gains)
        monkeypatch.chdir(tmp_path / name)
        batch = stored_model.diagnose_all(files, sample_rate=2000)
        assert batch == [stored_model.diagnose_all(file, sample_rate=2000)[0] for file in files]
        assert [verdict.failed for verdict in batch] == [file == "3.npy" for file in files]
        assert batch[4].label != batch[5].label


def test_workers_use_the_model_as_it_was_loaded(stored_path, current, slow_clock, tmp_path):
    model = motordiag.load(path := shutil.copy(stored_path, tmp_path / "model.onnx"))
    path.write_bytes(b"another experiment")
    save_runs(tmp_path / "runs", current, [1] * 6)
    first, *_, last = model.diagnose_all([tmp_path / "runs"], sample_rate=2000)
    assert first.label is not None and last.probabilities == first.probabilities
