import json
import re
from base64 import b64encode

import pandas as pd
import pytest

from motordiag.errors import MotordiagError
from motordiag.evaluation.tables import write_table
from motordiag.reporting.html import write_page

MARKUP = '<script>alert("x")</script>{{ 7*7 }}'
SUMMARY = {
    "study": "gramian",
    "method": "paper",
    "dataset": MARKUP,
    "origin": "folder",
    "credit": "Your own recordings.",
    "notes": [f"A note on {MARKUP}"],
    "layout": {"kind": "signal", "channels": [{"name": MARKUP}], "sample_rate": 1000.0},
    "classes": ["정상", MARKUP],
    "recordings": 3,
    "windows": 1200,
    "protocol": "condition",
    "groups": 2,
    "folds": 2,
    "trials": 1,
    "confidence": 0.95,
    "is_network": False,
    "splits_digest": "a",
    "first_fit": {},
}
PREDICTIONS = {
    "recording": ["unsure", "fine", "sure"],
    "path": [MARKUP, "", ""],
    "actual": ["정상", "정상", MARKUP],
    "predicted": [MARKUP, "정상", "정상"],
    "confidence": [0.6, 0.99, 0.9],
    "agreement": [0.5, 1, 0.8],
}


@pytest.fixture
def report(tmp_path):
    directory = tmp_path / "gramian"
    directory.mkdir()
    (directory / "summary.json").write_text(json.dumps(SUMMARY))
    (directory / "metrics.json").write_text(json.dumps({"validation_accuracy": 0.7}))
    (directory / "scores.csv").write_text(
        "protocol,perturbation,metric,value,low,high\n"
        "condition,none,accuracy,0.625,0.2,0.9\npaper,none,accuracy,0.99,0.8,1\n"
    )
    write_table(pd.DataFrame(PREDICTIONS), directory / "recordings.csv")
    for name in ("inputs", "confusion", "classes", "curves", "extra"):
        (directory / f"{name}.png").write_bytes(name.encode())
    return directory


def render_html(report):
    write_page([report], report.parent / "index.html")
    return (report.parent / "index.html").read_text("utf-8")


def render_text(report):
    return " ".join(re.sub("<[^>]+>", " ", render_html(report)).split())


def test_scores_show_interval_and_protocol(report):
    assert (
        "Held out condition: an unseen speed or load Shuffled paper: shuffled windows "
        "Accuracy 62.5% 20.0% to 90.0% 99.0% 80.0% to 100.0%"
    ) in render_text(report)


def test_user_text_is_escaped(report):
    page = render_html(report)
    assert "<script" not in page
    assert "A note on &lt;script&gt;alert(&#34;x&#34;)&lt;/script&gt;{{ 7*7 }}" in page
    assert "정상" in page


def test_page_is_self_contained(report):
    links = re.findall(r'(?:src|href)="([^"]*)"', render_html(report))
    names = (b"inputs", b"confusion", b"classes", b"curves", b"extra")
    assert links == ["#gramian", *(f"data:image/png;base64,{b64encode(n).decode()}" for n in names)]


def test_errors_are_sorted_by_confidence(report):
    text = render_text(report)
    assert "Wrong: 2 of 3 " in text
    assert re.findall(r"\b(?:unsure|fine|sure)\b", text) == ["sure", "unsure"]


def test_lowest_agreement_is_listed_without_errors(report):
    correct = pd.DataFrame(PREDICTIONS | {"predicted": PREDICTIONS["actual"]})
    write_table(correct, report / "recordings.csv")
    assert re.findall(r"\b(?:unsure|fine|sure)\b", render_text(report)) == [
        "unsure",
        "sure",
        "fine",
    ]


def test_collapse_and_simulation_are_marked(report):
    assert not re.search("simulated|ollapsed", render_text(report))
    (report / "summary.json").write_text(json.dumps(SUMMARY | {"origin": "simulated"}))
    (report / "metrics.json").write_text('{"validation_accuracy": 0.5, "collapsed": "all fits"}')
    assert "Collapsed: all fits" in render_text(report)
    assert "Scores on simulated data" in render_text(report)


@pytest.mark.parametrize("name", ["summary.json", "scores.csv", "confusion.png"])
def test_missing_file_error_names_file_and_remedy(report, name):
    (report / name).unlink()
    with pytest.raises(MotordiagError, match=f"{name}: is missing.*dvc repro evaluate@gramian"):
        render_html(report)


def test_unlabelled_recordings_are_listed(report):
    predictions = pd.DataFrame(PREDICTIONS).assign(condition="half load")
    write_table(predictions, report / "predictions.csv")
    fractions = {"condition": ["half load"], "predicted": ["worn"], "count": [3], "share": [0.75]}
    write_table(pd.DataFrame(fractions), report / "unlabelled.csv")
    assert "half load worn 75.0%" in render_text(report)
