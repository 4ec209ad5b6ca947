"""python -m benchmarks [OPERATION...]: time operations and update reports/benchmarks.csv."""

import argparse
import csv
import os
from pathlib import Path

from benchmarks.harness import SIZES, time_case

REPORT_PATH = Path(__file__).parents[1] / "reports" / "benchmarks.csv"
COLUMNS = ("operation", "size", "peer", "peer_s", "ours_s", "ratio")
# The pipeline gives each core a job of its own, so both sides get one thread.
SINGLE_THREAD_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "NUMBA_NUM_THREADS": "1",
    "SSQ_PARALLEL": "0",
    "LOKY_MAX_CPU_COUNT": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
}


def main() -> None:
    os.environ.update(SINGLE_THREAD_ENVIRONMENT)
    from benchmarks import models, transforms  # their libraries read those variables on import

    cases = transforms.CASES | models.CASES
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("operations", nargs="*", help=f"any of {', '.join(cases)} (default: all)")
    operations = parser.parse_args().operations or list(cases)
    if unknown := set(operations) - set(cases):
        parser.error(f"no such operation: {', '.join(unknown)}. Choose from {', '.join(cases)}.")

    for operation in operations:
        rows = []
        for size in SIZES:
            timings = [(*time_case(case), case.peer_name) for case in cases[operation](size)]
            peer_s, ours_s, peer = min(timings)
            ratio = f"{peer_s / ours_s:.2f}"
            rows.append([operation, size, peer, f"{peer_s:.4g}", f"{ours_s:.4g}", ratio])
            print(f"{operation}, {size}: {ratio} times as fast as {peer}", flush=True)
        _replace_rows(rows, order=list(cases))


def _replace_rows(rows: list[list[str]], *, order: list[str]) -> None:
    """Replace one operation's rows in the report, which is sorted by `order`."""
    previous_rows = csv.reader(
        REPORT_PATH.read_text("utf-8").splitlines() if REPORT_PATH.exists() else []
    )
    other_rows = [row for row in previous_rows if row[0] in order and row[0] != rows[0][0]]
    REPORT_PATH.parent.mkdir(exist_ok=True)
    with REPORT_PATH.open("w", encoding="utf-8", newline="") as file:
        table = sorted(other_rows + rows, key=lambda row: order.index(row[0]))
        csv.writer(file, lineterminator="\n").writerows([COLUMNS, *table])


if __name__ == "__main__":
    main()
