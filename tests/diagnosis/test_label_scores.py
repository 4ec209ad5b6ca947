"""The scores that `diagnose` prints for a manifest with labels."""

import json

import numpy as np

from motordiag.diagnosis.label_scores import format_scores
from motordiag.verdict import Verdict


def test_declines_failures_and_unknown_labels_are_counted_apart():
    cases = [("a", "a"), ("a", "a"), ("a", "b"), ("b", "b"), ("b", None), ("c\x1b", "a"), ("", "a")]
    verdicts = [Verdict(label=predicted) for _, predicted in cases] + [Verdict(failed=True)]
    assert format_scores([label for label, _ in cases] + ["b"], verdicts, ("a", "b")) == [
        "Scores on 7 labelled recordings: 3 correct, 1 wrong, 1 declined, 1 failed, "
        "1 of a class that the model lacks",
        "  of the 4 answered: accuracy 75.0%, balanced accuracy 83.3%, macro F1 73.3%",
        "  a: 2 correct, 1 called b",
        "  b: 1 correct, 1 declined, 1 failed",
        "  c\\x1b (not a class of the model): 1 called a",
    ]


def test_no_answer_gives_no_accuracy():
    assert format_scores(["a"], [Verdict(simulated=True)], ("a", "b")) == [
        "Scores on 1 labelled recording: 0 correct, 0 wrong, 1 declined [simulated model]",
        "  a: 1 declined",
    ]


def test_command_prints_scores_only_for_labels_and_never_into_json(
    run_cli, stored_path, stored_model, current, tmp_path
):
    np.save(tmp_path / "good.npy", current)
    np.save(tmp_path / "weak.npy", current / 1000)
    label, manifest = stored_model.diagnose(current, sample_rate=2000).label, tmp_path / "list.csv"
    command = ["diagnose", stored_path, "--manifest", manifest, "--sample-rate", 2000]
    expected = "Scores on 2 labelled recordings: 1 correct, 0 wrong, 1 declined"
    manifest.write_text(f"path,label\ngood.npy,{label}\nweak.npy,{label}\n")
    assert expected in run_cli(*command).stdout
    result = run_cli(*command, "--json")
    assert [verdict["label"] for verdict in json.loads(result.stdout)] == [label, None]
    assert expected in result.stderr
    manifest.write_text("path\ngood.npy\n")
    assert "Scores" not in run_cli(*command).output
