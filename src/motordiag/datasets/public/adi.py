"""Triaxial vibration of a fault simulator: 13 conditions at five speeds and two loads."""

from functools import partial

from motordiag.datasets.public.files import fetch_files, read_samples
from motordiag.datasets.store import DatasetDescription
from motordiag.datasets.writing import Dataset, Recording
from motordiag.layout import Channel, Facts, SignalLayout

URL = (
    "https://raw.githubusercontent.com/analogdevicesinc/CbM-Datasets/"
    "805b33c0a05a8571873ad550bf834a7caa684ce7/"
    "SampleMotorDataLimerick/SpectraQuest_Rig_Data_Voyager_3/Data_ADXL356C/"
)
# Measured from the spectra, as the bearing's geometry is not published.
ORDERS = {"bpfo": 3.04, "bpfi": 4.95, "bsf": 4.0}
DESCRIPTION = DatasetDescription(
    name="adi",
    origin="public",
    credit="Analog Devices, CbM-Datasets",
    layout=SignalLayout(
        channels=tuple(Channel(name=axis, sensor="vibration", unit="V") for axis in "xyz"),
        sample_rate=20_000,
    ),
    healthy="healthy",
    protocol="condition",
)


def load() -> Dataset:
    """Return 130 recordings of shape (3, 40,000), in volts."""
    return DESCRIPTION, [
        Recording(
            name=path.name.removesuffix(".Wfm.csv"),
            label=entry["label"],
            condition=f"{entry['rpm']} rpm",
            path=path.name,
            facts=Facts(rpm=float(entry["rpm"]), **ORDERS),
            load=partial(read_samples, path),
        )
        for path, entry in fetch_files("adi", URL).items()
    ]
