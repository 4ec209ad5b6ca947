"""The workflow's own commands, run as a pull request would run them."""

import pytest
import yaml
from repository import Repository

from motordiag.reporting.snapshot import run_git

FAKE_GH = '#!/bin/sh\necho "$@" > "$RUNNER_TEMP/gh-arguments"\ncat > "$RUNNER_TEMP/gh-body"\n'


@pytest.fixture(scope="module")
def workflow(root):
    return yaml.safe_load((root / ".github/workflows/ci.yml").read_bytes())


def test_job_with_write_permission_runs_no_pull_request_code(workflow):
    assert workflow["permissions"] == {}
    assert set(workflow[True]) == {"push", "pull_request"}  # YAML 1.1 reads `on` as true
    for name, job in workflow["jobs"].items():
        actions = [step for step in job["steps"] if "uses" in step]
        assert not any("${{" in step.get("run", "") for step in job["steps"])
        if name == "comment":
            assert job["permissions"] == {"pull-requests": "write"} and not actions
        else:
            assert job["permissions"] == {"contents": "read"}
            assert actions[0]["with"]["persist-credentials"] is False


def create_pull_request(upstream):
    """Change a parameter without a rerun. The data set of `thermal` is missing."""
    pipeline = yaml.safe_load((upstream.path / "dvc.yaml").read_bytes())
    for study in ("timefreq", "gramian"):
        pipeline["vars"][0]["studies"].remove(study)
    (upstream.path / "dvc.yaml").write_text(yaml.safe_dump(pipeline))
    upstream.set({"thermal.dataset": "absent"})
    upstream.run("dvc", "repro", "evaluate@ensemble")
    upstream.commit()
    upstream.run("git", "switch", "--create", "change")
    upstream.set({"ensemble.train.penalty": 0.001})
    upstream.commit()
    upstream.run("git", "switch", "--create", "merge", "main")
    upstream.run("git", "merge", "--no-ff", "change")


def test_shallow_clone_reproduces_compares_and_comments(
    workflow, new_repository, tmp_path, monkeypatch
):
    upstream, clone = new_repository(), Repository(tmp_path / "clone")
    create_pull_request(upstream)
    jobs = workflow["jobs"]
    depth = jobs["review"]["steps"][0]["with"]["fetch-depth"]
    upstream.run("git", "clone", f"--depth={depth}", upstream.path.as_uri(), clone.path)
    assert "git fetch" in clone.run("motordiag", "compare", "main", check=False).stderr
    committed = clone.run("motordiag", "compare", "HEAD^1").stdout
    assert committed.count("is stale") == 1 and "not match ensemble.train.penalty." in committed

    (tmp_path / "gh").write_text(FAKE_GH)
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("RUNNER_TEMP", str(tmp_path))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "output"))
    monkeypatch.setenv("GITHUB_BASE_REF", "main")
    commands = {step.get("name"): step.get("run") for job in jobs.values() for step in job["steps"]}
    for name in ("Reproduce what changed", "Compare with the base"):
        clone.run("bash", "-eo", "pipefail", "-c", commands[name])
    monkeypatch.setenv("TEXT", (tmp_path / "output").read_text().strip().removeprefix("text="))
    monkeypatch.setenv("NUMBER", "7")
    clone.run("bash", "-eo", "pipefail", "-c", commands["Update the comment"])

    summary = (tmp_path / "summary").read_text()
    assert summary == (tmp_path / "gh-body").read_text()
    assert "pr comment 7 --edit-last --create-if-none" in (tmp_path / "gh-arguments").read_text()
    assert "thermal is stale or missing:** its data are not available" in summary
    assert "ensemble is stale or missing:** the scores below are from a rerun" in summary
    assert "| ensemble.train.penalty | 10 | 0.001 |" in summary
    assert "Held-out accuracy on simulated data is" in summary
    assert "| Actual ↓ predicted → | healthy | corrosion1 | corrosion2 |" in summary
    assert "does not match" not in summary and "differ" not in summary


def test_invalid_recording_fails_the_job(new_repository):
    repository = new_repository()
    pipeline = yaml.safe_load((repository.path / "dvc.yaml").read_bytes())
    pipeline["vars"][0]["studies"] = ["ensemble"]
    (repository.path / "dvc.yaml").write_text(yaml.safe_dump(pipeline))
    (repository.path / "rig/healthy").mkdir(parents=True)
    (repository.path / "rig/healthy/run.wav").write_text("no audio")
    repository.set({"ensemble.dataset": "rig"})
    result = repository.run("python", "-m", "motordiag.reporting.reproduce", check=False)
    assert result.returncode == 1 and "its rerun failed" in result.stdout
    assert "run.wav" in result.stderr and "acquire@ensemble" in result.stderr


def test_locks_and_per_run_files_are_marked_as_generated(root):
    generated = ["dvc.lock", "reports/public/dvc.lock", "reports/public/runs/a.json"]
    generated += ["reports/public/plans/a.json", "reports/thermal/groups.csv"]
    visible = ["reports/thermal/metrics.json", "reports/public/results.csv", "params.yaml"]
    lines = run_git(root, "check-attr", "linguist-generated", *generated, *visible).splitlines()
    assert [line.decode().split(":")[0] for line in lines if line.endswith(b": set")] == generated
