import csv
import io
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from motordiag.layout import Facts
from motordiag.readers.manifest import ManifestRow, normalize_text, read_manifest
from motordiag.readers.validation import ValidationReport

EXPECTED = ManifestRow(
    "a b/é.csv", "worn", sample_rate=12800, sensor="flux", facts=Facts(bpfo=3.585)
)


@pytest.fixture(scope="module")
def read_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("manifest") / "manifest.csv"

    def read_text(text, saved_as="utf-8", encoding=None):
        path.write_bytes(text.encode(saved_as))
        report = ValidationReport()
        return read_manifest(path, report, encoding=encoding), report

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "path,label,sample_rate,sensor,bpfo\na b/é.csv,worn,12800,flux,3.585",
        "path,label,sample_rate,sensor,bpfo\na b/é.csv,worn,12800,\uff46lux\0,\uff13\uff0e585",
        "\ufeffpath;label;sample_rate;sensor;bpfo;;\r\n;;;;\r\na b\\é.csv;worn ;12 800;Flux;3,585",
        "Rig 2\n\nPath\tLabel\tSample rate (kHz)\tSensor\tBPFO\na b/é.csv\tworn\t12,8\tflux\t3.585",
        "path,label,sample_rate,sensor,bpfo\n,,[kHz],,-\na b/é.csv,worn\0,12.8,flux,3.585",
        'sep=,\nlabel, "path",sample_rate,sensor,bpfo,rpm\nworn,a b/é.csv,"12,800.0",flux,3.585,-',
    ],
)
def test_spreadsheet_variants_parse_to_the_same_row(read_text, text):
    rows, report = read_text(text)
    assert (rows, report.errors, report.notes) == ([EXPECTED], [], [])


@given(st.text(st.characters(categories=["L", "N", "P", "Zs"])), st.sampled_from(",;\t"))
def test_any_label_round_trips(read_text, label, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["path", "label"], ["a.csv", label]])
    assert read_text(text.getvalue())[0] == [ManifestRow("a.csv", normalize_text(label))]


def test_geometry_gives_fault_frequencies(read_text):
    (row,), _ = read_text("path,balls,ball_diameter,pitch_diameter,ftf\na.csv,9,0.3126,1.537,0.4")
    assert (row.facts.bpfo, row.facts.ftf) == pytest.approx((3.5848, 0.4), abs=1e-4)


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("rpm", "1.797", "thousands separator"),
        ("rpm", "fast", "Write a number"),
        ("sample_rate", "0", "above 0"),
        ("sensor", "sound", "vibration, current or flux"),
        ("balls", "9", "lacks ball_diameter and pitch_diameter"),
        ("bpfo", "3,585", "more cells than the header"),
    ],
)
def test_invalid_row_is_reported_and_the_others_are_read(read_text, column, cell, cause):
    rows, report = read_text(f"title\npath,{column}\n\na.csv,{cell}\nb.csv,")
    (error,) = report.errors
    assert error.startswith("manifest.csv line 4:") and cause in error
    assert rows == [ManifestRow("b.csv")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "no `path`"), ("path,label,Label", "two `label`"), ("path,bpfo [Hz]", "multiples")],
)
def test_invalid_header_is_rejected(read_text, text, cause):
    assert cause in read_text(text)[1].errors[0]


def test_misspelt_column_is_noted(read_text):
    assert "'speciman'" in read_text("path,speciman\na.csv,m1")[1].notes[0]


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encoding_is_detected(read_text, saved_as):
    rows, _ = read_text("path,label,unit\r\nmesure_é.csv,usé,µm/s²\r\n", saved_as)
    assert rows == [ManifestRow("mesure_é.csv", "usé", unit="µm/s²")]


def test_stated_encoding_is_enforced(read_text):
    assert "`encoding` option" in read_text("path\né.csv", "cp1252", "utf-8")[1].errors[0]
    assert read_text("path\nй.csv", "cp1251", "cp1251")[0] == [ManifestRow("й.csv")]


def test_nameplate_and_channel_names_are_parsed(read_text):
    (row,), report = read_text(
        "path;Channel names;Poles;Rated RPM;Power (kW);Support\na.csv;Ia+Ib;4;1390;1,5;Rigid"
    )
    expected = {"poles": 4, "rated_rpm": 1390, "power_kw": 1.5, "support": "rigid"}
    assert (row, report.notes) == (ManifestRow("a.csv", channel_names=("Ia", "Ib"), **expected), [])


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("poles", "3", "even number of poles"),
        ("rated_rpm", "1.390", "thousands separator"),
        ("support", "soft", "rigid or flexible"),
        ("channel_names", "Ia+Ia", "its own name"),
        ("time", "01/02/2024", "ambiguous"),
        ("time", "24-03-15", "ambiguous"),
        ("time", "14:30", "not a full date"),
        ("time", "March 2024", "not a full date"),
        ("time", "31/02/2024", "not a full date"),
        ("time", "120", "not a full date"),
        ("time", "15 March 2024 14:30 XYZ", "not a full date"),
    ],
)
def test_invalid_metadata_is_reported_with_its_value(read_text, column, cell, cause):
    (error,) = read_text(f"path,{column}\na.csv,{cell}")[1].errors
    assert f"`{column}`" in error and cell in error and cause in error


@given(
    st.datetimes(datetime(2001, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(
        [
            "%Y-%m-%dT%H:%M:%S",
            "%Y/%m/%d %H:%M",
            "%d.%m.%Y %H:%M",
            "%d/%m/%Y %H:%M:%S",
            "%m/%d/%Y %I:%M %p",
            "%d-%b-%Y %H:%M",
            "%B %d, %Y %H:%M",
        ]
    ),
)
def test_time_round_trips_when_another_row_shows_the_day_order(read_text, time, pattern):
    times = [time.replace(second=0, microsecond=0), datetime(2024, 3, 15)]
    rows, report = read_text("\n".join(["path;time", *(f"a.csv;{t:{pattern}}" for t in times)]))
    assert ([row.time for row in rows], report.errors) == (times, [])


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("45366.5", datetime(2024, 3, 15, 12)),
        ("1710504000", datetime(2024, 3, 15, 12, tzinfo=UTC)),
        ("2024-03-15 13:00+01:00", datetime(2024, 3, 15, 12, tzinfo=UTC)),
        ("3/15/24 12:00", datetime(2024, 3, 15, 12)),
    ],
)
def test_time_forms_of_spreadsheets_and_loggers(read_text, cell, expected):
    assert read_text(f"path,time\na.csv,{cell}")[0][0].time == expected


def test_times_with_and_without_a_zone_are_rejected(read_text):
    (error,) = read_text("path,time\na.csv,2024-03-15\nb.csv,2024-03-16T10:00Z")[1].errors
    assert error.startswith("manifest.csv line 3") and "time zone" in error
