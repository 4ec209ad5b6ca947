"""The published tables follow from the committed runs."""

import re

import pytest
from tools.publish import get_run_path, render_files

from motordiag.experiments.catalogue import EXPERIMENTS, list_public_runs
from motordiag.reporting.report import read_run_file


@pytest.fixture(scope="module")
def rendered_files(root):
    return render_files(root)


def test_generated_files_are_current(rendered_files):
    assert {"results.csv", "README.md", "sensors-lapisco.md"} <= {p.name for p in rendered_files}
    for path, text in rendered_files.items():
        assert path.read_text("utf-8") == text, f"{path.name}: run `python -m tools.publish`"


def test_run_files_match_catalogue(root):
    files = set((root / "reports/public/runs").glob("*.json"))
    assert files == {root / get_run_path(key) for key in list_public_runs()}


@pytest.mark.parametrize(
    ("study", "dataset", "protocol", "folds", "rows"),
    [
        ("thermal", "bnut", "time", 1, 117),
        ("timefreq", "adi", "condition", 5, 130 * 4),
        ("gramian", "itsc", "recording", 5, 65 * 10),
        ("ensemble", "cwru", "specimen", 100, 100 * 360),
        ("ensemble", "lapisco", "condition", 7, 1325),
    ],
)
def test_headline_runs_use_fixed_protocols(root, study, dataset, protocol, folds, rows):
    groups = read_run_file(root / get_run_path((study, dataset, "signature"))).tables["groups"]
    tested = groups.query("protocol == @protocol and trial == 1 and perturbation == 'none'")
    assert (tested["fold"].nunique(), tested["count"].sum()) == (folds, rows)


@pytest.mark.parametrize("experiment", EXPERIMENTS.values(), ids=list(EXPERIMENTS))
def test_experiment_is_documented_on_study_page(root, experiment):
    page = (root / "docs" / f"{experiment.study}.md").read_text(encoding="utf-8")
    assert f"`motordiag experiment {experiment.name}`" in page


def test_documentation_links_exist(root):
    for page in [root / "README.md", *(root / "docs").glob("*.md")]:
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_table_states_each_size_once_and_names_exceptions(rendered_files):
    tables = {path.name: text for path, text in rendered_files.items()}
    assert re.findall(r"train\.shuffles=\d", tables["markov-itsc.md"]) == ["train.shuffles=1"]
    assert "`signature` alone sets `-S train.folds=all`" in tables["ensemble-methods-cwru.md"]
