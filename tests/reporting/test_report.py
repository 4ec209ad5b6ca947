import json

from motordiag.reporting.report import read_report, read_run_file, write_run_file


def test_summary_of_released_report_round_trips(root):
    directory = root / "tests/released/stored/repository/reports/gramian"
    expected = json.loads((directory / "summary.json").read_bytes())
    assert read_report(directory, []).summary.to_dict() == expected


def test_public_run_files_round_trip(root, tmp_path):
    for name in ("thermal-bnut-paper", "gramian-itsc-signature", "ensemble-lapisco-paper"):
        path = root / "reports/public/runs" / f"{name}.json"
        write_run_file(read_run_file(path), tmp_path / "run.json")
        assert json.loads((tmp_path / "run.json").read_bytes()) == json.loads(path.read_bytes())
