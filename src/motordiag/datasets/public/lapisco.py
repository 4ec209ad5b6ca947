"""Feature tables from the flux, vibration and current of a machine with stator shorts."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from motordiag.datasets.public.files import fetch_files
from motordiag.datasets.store import DatasetDescription
from motordiag.datasets.writing import Dataset, Recording
from motordiag.layout import Channel, Facts, TableLayout

URL = (
    "https://raw.githubusercontent.com/lapisco/Wind_turbine_failure_prediction/"
    "fa40700805768c1c2d5765fcc5df2228709c2457/paper-02-A_multi-sensor_architecture/data/csv/"
)
# The tables' own `idx` does not match across sensors.
JOIN_KEY = ["Class", "Freq_Rated", "Freq_Gen", "CC_bus", "I_R_rms"]
# The other columns repeat the operating point, which would put current into every sensor's set.
FEATURE_PATTERN = r"^(fx|scm_|Skewness_|Kurtosis_|Variance_)"
# Classes 1 to 7: shorts through a high or a low impedance.
LABELS = dict(enumerate(["healthy", "high1", "high2", "high3", "low1", "low2", "low3"], start=1))


def load() -> Dataset:
    """Return one table of shape (rows, 126 features) per class and supply frequency."""
    files = fetch_files("lapisco", URL)
    tables = [_read_features(path, entry["sensor"]) for path, entry in files.items()]
    joined = pd.concat(tables, axis="columns", join="inner").sort_index()
    channels = tuple(Channel(name=name, sensor=name.split("/")[0]) for name in joined.columns)
    description = DatasetDescription(
        name="lapisco",
        origin="public",
        credit="LAPISCO, Wind_turbine_failure_prediction",
        layout=TableLayout(channels=channels),
        healthy="healthy",
        notes=("The set holds its authors' features, which replace the study's own.",),
        protocol="condition",
    )
    return description, [
        Recording(
            name=f"{LABELS[class_number]}-{hz:g}Hz",
            label=LABELS[class_number],
            condition=f"{hz:g} Hz",
            facts=Facts(supply_hz=hz),
            load=partial(np.asarray, rows.to_numpy()),
        )
        for (class_number, hz), rows in joined.groupby(["Class", "Freq_Rated"])
    ]


def _read_features(path: Path, sensor: str) -> pd.DataFrame:
    table = pd.read_csv(path).round({"I_R_rms": 5}).set_index(JOIN_KEY)
    return table.filter(regex=FEATURE_PATTERN).add_prefix(f"{sensor}/")
