"""`compare` on mock reports and lock files. test_workflow.py compares real ones."""

import json

import pandas as pd
import pytest
import yaml
from repository import Repository
from typer.testing import CliRunner

from motordiag.cli import app
from motordiag.errors import MotordiagError
from motordiag.evaluation.tables import write_table
from motordiag.reporting.snapshot import open_working_tree

LOW, HIGH, MIXED = [5, 6, 5, 6], [8, 9, 9, 9], [9, 3, 8, 4]  # correct of 10, in each of four groups
SUMMARY = {"method": "paper", "dataset": "rig", "origin": "folder", "credit": "", "notes": []}
SUMMARY |= {"layout": {"kind": "features", "channels": []}, "classes": ["healthy", "worn"]}
SUMMARY |= {"recordings": 4, "windows": 40, "protocol": "recording", "groups": 4, "folds": 1}
SUMMARY |= {"confidence": 0.95, "is_network": False, "splits_digest": "a", "first_fit": {}}
DEPS = {
    "configure": ["data/protected.txt", "methods"],
    "acquire": ["data/${item}/source", "src/acquire.py"],
    "evaluate": ["data/${item}/raw", "data/${item}/method.py", "src/motordiag/models"],
}


class MockRepository(Repository):
    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text, encoding="utf-8")

    def write_report(
        self, *trials, study="rig", rate=0.1, raw="a", source="a", first_group=0, **fields
    ):
        """Write the parameters, the report and the lock entries that `dvc repro` would leave."""
        summary = SUMMARY | {"study": study, "trials": len(trials)} | fields
        key, (actual, other) = [summary["protocol"], "none"], summary["classes"]
        rows = [
            [*key, trial, 1, f"g{group}", actual, predicted, count]
            for trial, correct_counts in enumerate(trials, 1)
            for group, correct in enumerate(correct_counts, first_group)
            for predicted, count in ((actual, correct), (other, 10 - correct))
        ]
        accuracy = sum(map(sum, trials)) / sum(map(len, trials)) / 10
        self.write(f"reports/{study}/metrics.json", json.dumps({"accuracy": accuracy}))
        self.write(f"reports/{study}/summary.json", json.dumps(summary))
        for name, content, columns in [
            ("groups", rows, "trial fold group actual predicted count"),
            ("scores", [[*key, "accuracy", accuracy, 0, 1]], "metric value low high"),
        ]:
            table = pd.DataFrame(content, columns=["protocol", "perturbation", *columns.split()])
            write_table(table, self.path / f"reports/{study}/{name}.csv")

        tree, data = open_working_tree(self.path), f"data/{study}"
        section = {key: summary[key] for key in ("dataset", "method")} | {"train": {"rate": rate}}
        hashes = {f"{data}/raw": raw, f"{data}/source": source, "data/protected.txt": "a"}
        hashes[f"{data}/method.py"] = tree.compute_md5(f"methods/{summary['method']}.py") or "a"

        def list_hashes(paths):
            return [{"path": p, "md5": hashes.get(p) or tree.compute_md5(p)} for p in paths]

        outs = {f"configure@{study}": f"{data}/method.py", f"acquire@{study}": f"{data}/raw"}
        outs[f"evaluate@{study}"] = f"reports/{study}/metrics.json"
        lock = tree.lock
        for name, out in (outs | {"protect": "data/protected.txt"}).items():
            stage = tree.stages[name]
            lock[name] = {"cmd": stage.cmd, "deps": list_hashes(sorted(stage.deps))}
            lock[name]["outs"] = list_hashes([out])
        lock["protect"]["params"] = {"params.yaml": {f"{study}.dataset": summary["dataset"]}}
        lock[f"configure@{study}"]["params"] = {"params.yaml": {study: section}}
        self.write("params.yaml", yaml.safe_dump(tree.params | {study: section}))
        self.write("dvc.lock", json.dumps({"stages": lock}))

    def write_pipeline(self, *studies):
        stages = {"protect": {"cmd": "protect", "deps": ["src/protect.py"]}}
        for name, deps in DEPS.items():
            stages[name] = {
                "foreach": list(studies),
                "do": {"cmd": name + " ${item}", "deps": deps},
            }
        self.write("dvc.yaml", yaml.safe_dump({"stages": stages}))

    def compare_after(self, *trials, **options):
        """Commit, write another report, and return the comparison with that commit."""
        self.commit()
        self.write_report(*trials, **options)
        return run_compare("main")


def run_compare(*arguments):
    return CliRunner().invoke(app, ["compare", *arguments], catch_exceptions=False).stdout


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    repository = MockRepository(tmp_path)
    repository.run("git", "init", "--initial-branch=main")
    repository.write_pipeline("rig")
    for name in (
        "src/acquire.py",
        "src/protect.py",
        "src/motordiag/models/svm.py",
        "methods/knn.py",
    ):
        repository.write(name, "first")
    repository.write_report(LOW)
    return repository


def test_gain_in_every_group_is_better(repository):
    text = repository.compare_after(HIGH, rate=0.2)
    assert "| rig.train.rate | 0.1 | 0.2 |" in text
    # Gains of 0.3, 0.3, 0.4 and 0.3: the standard error is its floor, 0.325 / 4; t(3) is 3.182.
    assert "| accuracy | 0.550 | 0.875 | +0.325 | +0.066 to +0.584 | better |" in text
    assert not any(word in text for word in ("stale", "differ", "simulated", "code"))


def test_loss_is_worse_and_mixed_result_is_noise(repository):
    assert "accuracy is within noise" in repository.compare_after(MIXED)
    repository.write_report(HIGH)
    assert "accuracy is worse" in repository.compare_after(LOW)


@pytest.mark.parametrize("trials", [[HIGH], [HIGH, HIGH]])
def test_network_with_one_trial_gets_no_verdict(repository, trials):
    repository.write_report(LOW, is_network=True)
    text = repository.compare_after(*trials, is_network=True)
    assert "`rig.train.trials`" in text
    assert "better" not in text and "worse" not in text


def test_seed_variance_turns_gain_into_noise(repository):
    repository.write_report(LOW, LOW, is_network=True)
    assert "accuracy is better" in repository.compare_after(HIGH, HIGH, is_network=True)
    repository.write_report([10, 10, 10, 10], [6, 7, 7, 7], is_network=True)
    assert "accuracy is within noise" in run_compare("main")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"raw": "b", "source": "b"}, "The data differ"),
        ({"raw": "b", "origin": "public", "dataset": "itsc"}, "The data differ"),
        ({"protocol": "time"}, "The splits differ"),
        ({"classes": ["healthy", "bent"]}, "The splits differ"),
        ({"splits_digest": "b", "first_group": 4}, "The splits differ"),
    ],
)
def test_different_data_or_splits_get_no_verdict(repository, change, expected):
    text = repository.compare_after(HIGH, **change)
    assert expected in text and "| accuracy | 0.550 | 0.875 | +0.325 |\n" in text
    assert "better" not in text


def test_overlapping_splits_are_paired_on_shared_groups(repository):
    text = repository.compare_after(HIGH, splits_digest="b", first_group=1)
    assert "The splits differ" in text and "paired on 3 held-out groups" in text


def test_rounding_differences_count_only_if_code_changed(repository):
    simulated = {"origin": "simulated", "dataset": "simulated"}
    repository.write_report(LOW, **simulated)
    text = repository.compare_after(HIGH, raw="b", **simulated)
    assert "accuracy on simulated data is better" in text and "After (simulated)" in text
    repository.write("src/acquire.py", "second")
    repository.write_report(HIGH, raw="b", **simulated)
    assert "The data differ" in run_compare("main")


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("params.yaml", "0.1", "0.3", "rig.train.rate"),
        ("src/acquire.py", "first", "second", "src/acquire.py"),
        ("dvc.yaml", "cmd: acquire", "cmd: fetch", "dvc.yaml"),
        ("reports/rig/metrics.json", "0.55", "0.99", "reports/rig/metrics.json"),
        ("dvc.lock", '"a"}]}, "evaluate', '"b"}]}, "evaluate', "data/rig/raw"),
    ],
)
def test_stale_report_is_named_on_either_side(repository, file, old, new, cause):
    repository.commit()
    repository.write(file, (repository.path / file).read_text().replace(old, new))
    assert f"in working tree is stale:** it does not match {cause}." in run_compare("main")
    assert "in main is stale" not in run_compare("main")
    repository.commit()
    assert f"in main is stale:** it does not match {cause}." in run_compare("main~1", "main")


def test_changed_dvc_file_makes_report_stale(repository):
    repository.write("rig.dvc", "outs: [{path: rig, md5: a}]")
    assert "stale" not in repository.compare_after(LOW)
    repository.write("rig.dvc", "outs: [{path: rig, md5: b}]")
    assert "it does not match rig.dvc. Record the directory rig with `dvc add`" in run_compare(
        "main"
    )


def test_equal_numbers_in_two_notations_are_unchanged(repository):
    repository.write_report(LOW, rate=0.00001)
    repository.commit()
    repository.write("params.yaml", "rig: {dataset: rig, method: paper, train: {rate: 0.00001}}")
    assert run_compare("main").endswith(
        "### rig\n\nThe scores are unchanged: accuracy 0.550 on rig data, held out by recording.\n"
    )


def test_matrices_count_windows_and_escape_labels(repository):
    repository.write_report(LOW, classes=["=a|b", "<i>"])
    repository.compare_after(HIGH, classes=["=a|b", "<i>"])
    text = run_compare("main", "--matrices")
    assert r"| Actual ↓ predicted → | =a\|b | \<i\> |" in text
    assert text.index(r"| **=a\|b** | 22 | 18 |") < text.index(r"| **=a\|b** | 35 | 5 |")


def test_first_report_is_listed_from_subdirectory(repository, monkeypatch):
    (repository.path / "reports/rig/metrics.json").unlink()
    monkeypatch.chdir(repository.path / "src")
    assert "| accuracy |  | 0.875 |  |" in repository.compare_after(HIGH)


def test_experiment_name_is_a_revision(repository):
    repository.commit()
    repository.run("git", "update-ref", "refs/exps/ab/cdef/brisk-idea", "main")
    assert "scores are unchanged" in run_compare("brisk-idea")


@pytest.mark.parametrize("name", ["absent", "--all", "main..main"])
def test_unknown_revision_is_rejected(repository, name):
    repository.commit()
    with pytest.raises(MotordiagError, match="is no revision or experiment here"):
        run_compare("--", name)


@pytest.mark.parametrize("file", ["reports/rig/groups.csv", "reports/rig/summary.json", "dvc.lock"])
def test_merge_conflict_error_names_file(repository, file):
    repository.commit()
    repository.write(file, (repository.path / file).read_text() + "\n<<<<<<< HEAD\n")
    with pytest.raises(MotordiagError, match=f"{file} in working tree"):
        run_compare("main")


def test_changed_code_is_named_by_package_or_method_file(repository):
    repository.write_report(LOW, method="knn")
    repository.commit()
    for name in ("src/motordiag/models/svm.py", "methods/knn.py"):
        repository.write(name, "second")
    repository.write_report(HIGH, method="knn")
    text = run_compare("main")
    assert "**The code changed:** methods/knn.py, motordiag.models." in text
    assert "stale" not in text


@pytest.mark.parametrize(("method", "is_stale"), [("knn", True), ("paper", False)])
def test_method_file_affects_only_studies_that_use_it(repository, method, is_stale):
    repository.write_report(LOW, method=method)
    repository.commit()
    repository.write("methods/other.py", "unused")
    assert "stale" not in run_compare("main")
    repository.write("methods/knn.py", "second")
    text = run_compare("main")
    assert ("is stale" in text) == ("it does not match methods/knn.py." in text) == is_stale


def test_changed_study_is_first_and_leaves_others_current(repository):
    repository.write_pipeline("rig", "pump")
    repository.write_report(LOW, study="pump")
    repository.commit()
    repository.write("src/protect.py", "second")
    repository.write_report(HIGH, study="pump", dataset="pump")
    repository.write("src/protect.py", "third")
    text = run_compare("main")
    assert text.index("### pump") < text.index("### rig\n\nThe scores are unchanged")
    assert "stale" not in text and "code" not in text
