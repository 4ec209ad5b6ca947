"""python -m benchmarks.waits: the commands' latency from a cold start. Run `make` first."""

import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import nptdms
import numpy as np
import pandas as pd
import soundfile
from PIL import Image
from scipy.io import savemat

from motordiag.datasets.store import RecordingStore
from motordiag.layout import SignalLayout

ROOT = Path(__file__).parents[1]
REPORT_PATH = ROOT / "reports" / "waits.csv"
type Command = tuple[str, list[str | Path]]  # a label and the arguments


def _write_tdms(path: Path, samples: np.ndarray) -> None:
    with nptdms.TdmsWriter(path) as writer:
        columns = zip("xyz", samples.T.copy(), strict=True)
        writer.write_segment([nptdms.ChannelObject("rig", *column) for column in columns])


def _to_dataframe(samples: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(samples, columns=list("xyz"))


WRITERS: dict[str, Callable[[Path, np.ndarray], object]] = {
    "csv": lambda path, x: np.savetxt(path, x, "%.6f", ",", header="x,y,z", comments=""),
    "parquet": lambda path, x: _to_dataframe(x).to_parquet(path),
    "mat": lambda path, x: savemat(path, dict(zip("xyz", x.T, strict=True))),
    "wav": lambda path, x: soundfile.write(path, x / 8, 10_000),
    "npy": np.save,
    "tdms": _write_tdms,
    "xlsx": lambda path, x: _to_dataframe(x[:50_000]).to_excel(path, index=False),
}


def iter_inspect_commands(directory: Path) -> Iterator[Command]:
    """Write a large file of each format, and yield the command that reads it."""
    samples = np.random.default_rng(0).normal(size=(2_000_000, 3))
    for suffix, write in WRITERS.items():
        path = directory / f"large.{suffix}"
        write(path, samples)
        size = path.stat().st_size / 1e6
        yield f"inspect, {size:.0f} MB of {suffix}", ["motordiag", "inspect", path]


def iter_diagnose_commands(directory: Path) -> Iterator[Command]:
    """Write a recording for each study's model, then 1,000, and yield the commands on them."""
    for study in ("thermal", "timefreq", "ensemble", "gramian"):
        store = RecordingStore(ROOT / "data" / study / "raw")
        array, layout = (
            store.open_array(store.recordings.iloc[0].to_dict()),
            store.description.layout,
        )
        command = ["motordiag", "diagnose", ROOT / "data" / study / "model.onnx"]
        if isinstance(layout, SignalLayout):
            command += ["--sample-rate", str(layout.sample_rate)]
            names = [channel.name for channel in layout.channels]
            pd.DataFrame(array.T, columns=names).to_csv(path := directory / "run.csv", index=False)
        else:
            Image.fromarray(array[-1]).save(path := directory / "frame.png")
        yield f"diagnose, one {path.suffix[1:]} file, {study}", [*command, path]
    rng = np.random.default_rng(0)
    for index in range(1000):
        class_directory = directory / "many" / ("healthy", "faulty")[index % 2]
        class_directory.mkdir(parents=True, exist_ok=True)
        noisy = array.T + rng.normal(0, 0.01, array.T.shape)
        np.savetxt(
            class_directory / f"{index}.csv",
            noisy,
            "%.5f",
            ",",
            header=",".join(names),
            comments="",
        )
    yield "diagnose, 1,000 csv files, gramian", [*command, directory / "many"]
    yield "check, 1,000 csv files", ["motordiag", "check", directory / "many", *command[-2:]]


def iter_repository_commands(directory: Path) -> Iterator[Command]:
    """Yield the commands that need no input file."""
    yield "motordiag --help", ["motordiag", "--help"]
    yield "dvc repro, with nothing to do", ["dvc", "repro"]
    # A new value each time, or DVC's run cache would restore the result.
    override = f"timefreq.train.seed={np.random.default_rng().integers(2**31)}"
    command = ["dvc", "exp", "run", "--temp", "evaluate@timefreq", "-S", override]
    yield "dvc exp run --temp, one training parameter of timefreq", [*command]


def main() -> None:
    rows = []
    with TemporaryDirectory() as name:
        for iter_commands in (
            iter_repository_commands,
            iter_inspect_commands,
            iter_diagnose_commands,
        ):
            for label, command in iter_commands(Path(name)):
                start = perf_counter()
                subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
                rows.append({"command": label, "s": round(perf_counter() - start, 2)})
                print(rows[-1], flush=True)
    pd.DataFrame(rows).to_csv(REPORT_PATH, index=False, lineterminator="\n")


if __name__ == "__main__":
    main()
