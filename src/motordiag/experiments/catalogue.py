"""The list of experiments. A run is a set of overrides, by dotted key in its study's section."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from motordiag.experiments import tables

type Overrides = dict[str, Any]
type Runs = dict[str, Overrides]
type RunKey = tuple[str, str, str]  # study, data set and run


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """A comparison between runs of one study."""

    study: str
    name: str
    title: str
    runs: Runs
    # Yields the Markdown blocks for one protocol.
    format_tables: Callable[[tables.Reports, str], Iterator[str]] = tables.format_runs
    footnotes: tuple[str, ...] = ()
    size: Overrides = field(default_factory=dict)  # the paper's trials, folds and shuffles
    per_fault: bool = False  # repeat the runs for each healthy-against-fault task
    public_datasets: tuple[str, ...] = ()  # those on which `make public` runs it
    # For its public runs, on top of `PUBLIC_SIZES`. The headline runs are never reduced.
    reduced: Overrides = field(default_factory=dict)

    def format_page(self, reports: tables.Reports, *remarks: str) -> str:
        """Return the Markdown page of the runs' `reports`, with `remarks` above its tables."""
        summary = next(iter(reports.values())).summary
        blocks = [f"# {self.title}", tables.format_introduction(summary), *remarks]
        for protocol in (summary.protocol, "paper"):
            blocks.append(tables.format_heading(summary, protocol))
            blocks += self.format_tables(reports, protocol)
        return "\n\n".join([*blocks, *self.footnotes]) + "\n"


HEADLINE_RUNS: Runs = {"paper": {}, "signature": {"method": "signature"}}
PAPER: Runs = {"paper": {}}
PUBLIC_SIZES: dict[tuple[str, str], Overrides] = {
    ("thermal", "bnut"): {"train.trials": 3},
    ("timefreq", "adi"): {"train.trials": 1, "train.shuffles": 3},
    ("timefreq", "itsc"): {"train.trials": 3},
    ("gramian", "itsc"): {"train.shuffles": 3},
    ("ensemble", "cwru"): {"train.shuffles": 3},
    ("ensemble", "lapisco"): {"train.shuffles": 3},
}
# The published record is a mean over all 100 splits, and `paper` runs the first ten.
RUN_SIZES: dict[RunKey, Overrides] = {
    ("ensemble", "cwru", "signature"): {"train.folds": "all"},
}

NO_RHA: Overrides = {"featurize.rha": False}
NO_NOISE: Overrides = {"train.augment.noise_share": 0}
TRANSFORMS, IMAGES = ("stft", "cwt", "fsst", "music"), ("rgb", "grey", "dost")
ENCODINGS, MERGES = ("rp", "gasf", "gadf"), ("concatenate", "add", "average")
INPUT_SETS = ("rp+gasf+gadf", "rp+gasf", "rp+gadf", "gasf+gadf")
ONE_TASK: Overrides = {"train.fault": "C10", "train.folds": 2, "train.shuffles": 1}
SENSORS = ("current", "vibration", "flux", "flux+vibration")


def _vary_parameter(key: str, values: Iterable[str]) -> Runs:
    return {value.replace("+", "-"): {key: value} for value in values}


def _combine_runs(first: Runs, second: Runs, *, paper: str = "") -> Runs:
    """Return the Cartesian product, with the combination named `paper` as the headline run."""
    pairs = product(first.items(), second.items())
    runs = {f"{a}-{b}": a_values | b_values for (a, a_values), (b, b_values) in pairs}
    return {"paper" if name == paper else name: run for name, run in runs.items()}


BAGGING: Runs = {"bagged": {}, "single": {"train.bags": 1}}

_EXPERIMENTS = (
    Experiment(
        study="thermal",
        name="robustness",
        title="Clean, noisy and blurred frames (Tables 1–7)",
        runs=PAPER,
        format_tables=tables.format_robustness,
        public_datasets=("bnut",),
    ),
    Experiment(
        study="thermal",
        name="networks",
        title="Large networks without RHA or noise augmentation, under noise of σ = 5 (Table 8)",
        runs={
            name: run | NO_RHA | NO_NOISE
            for name, run in _vary_parameter(
                "train.network", ["resnet18", "vgg16", "resnet50"]
            ).items()
        }
        | PAPER,
        format_tables=tables.format_costs_under_noise,
        footnotes=(
            "Costs are medians over the fits. Memory is the process's, just after training.",
        ),
        public_datasets=("bnut",),
        reduced={"featurize.shrink": 8, "train.trials": 1},
    ),
    Experiment(
        study="thermal",
        name="ablations",
        title="Ablations, under noise of σ = 5 (Table 10)",
        runs={"no-noise": NO_NOISE, "all-3x3": {"train.global_kernel": 3}, "no-rha": NO_RHA}
        | PAPER,
        format_tables=tables.format_scores_under_noise,
        public_datasets=("bnut",),
    ),
    Experiment(
        study="timefreq",
        name="transforms",
        title="Four transforms as RGB, grey and DOST images (Tables 3–10)",
        runs=_combine_runs(
            _vary_parameter("featurize.transform", TRANSFORMS),
            _vary_parameter("featurize.image", IMAGES),
            paper="stft-dost",
        ),
        format_tables=tables.format_trials,
        size={"train.trials": 10},
        public_datasets=("adi",),
    ),
    Experiment(
        study="timefreq",
        name="current",
        title="The STFT of current at 1 kHz (Tables 11–12)",
        runs=_combine_runs(
            {
                "current": {
                    "preprocess.sensors": "current",
                    "preprocess.sample_rate": 1000,
                    "featurize.transform": "stft",
                }
            },
            _vary_parameter("featurize.image", IMAGES),
        ),
        format_tables=tables.format_trials,
        size={"train.trials": 10},
        public_datasets=("itsc",),
    ),
    Experiment(
        study="timefreq",
        name="renderings",
        title="The DOST's real part (`paper`), its magnitude and its log magnitude",
        runs=PAPER | _vary_parameter("featurize.dost_rendering", ["magnitude", "log"]),
        public_datasets=("adi",),
    ),
    Experiment(
        study="timefreq",
        name="wavelets",
        title="The CWT with MATLAB's Morlet wavelet and with two of PyWavelets'",
        runs={"cwt-dost": {"featurize.transform": "cwt", "featurize.image": "dost"}}
        | _combine_runs(
            _vary_parameter("featurize.transform", ["cwt"]),
            _vary_parameter("featurize.wavelet", ["mexh", "cgau4"]),
        ),
    ),
    Experiment(
        study="gramian",
        name="configurations",
        title="The 15 configurations on each healthy-against-fault task (Tables 3–6)",
        runs=_combine_runs({"single": {}}, _vary_parameter("featurize.inputs", ENCODINGS))
        | _combine_runs(
            _vary_parameter("train.merge", MERGES), _vary_parameter("featurize.inputs", INPUT_SETS)
        ),
        format_tables=tables.format_tasks,
        per_fault=True,
        public_datasets=("itsc",),
        reduced=ONE_TASK,
    ),
    Experiment(
        study="gramian",
        name="inputs",
        title="Two inputs (`paper`) against one: single encodings, and both fused",
        runs=PAPER
        | _vary_parameter("featurize.inputs", ["gasf", "gadf"])
        | {"fused": {"featurize.fuse": True}},
        public_datasets=("itsc",),
    ),
    Experiment(
        study="gramian",
        name="markov",
        title="The Markov transition field against the GASF",
        runs=_combine_runs({"single": {}}, _vary_parameter("featurize.inputs", ["gasf", "mtf"])),
        public_datasets=("itsc",),
        reduced=ONE_TASK,
    ),
    Experiment(
        study="gramian",
        name="cross-validation",
        title="Cross-validation",
        runs=PAPER,
        format_tables=tables.format_folds,
        size={"train.folds": "all", "train.shuffles": 5},
        public_datasets=("itsc",),
    ),
    Experiment(
        study="ensemble",
        name="sensors",
        title="Bagged against single SVMs on each sensor (Table 3)",
        runs=_combine_runs(
            _vary_parameter("preprocess.sensors", SENSORS), BAGGING, paper="flux-vibration-bagged"
        ),
        format_tables=tables.format_sensors,
        public_datasets=("lapisco",),
    ),
    Experiment(
        study="ensemble",
        name="variants",
        title="Bagging and Shannon's entropy (`paper`) against a single SVM and sample entropy",
        runs=PAPER
        | {"single": BAGGING["single"], "sample-entropy": {"featurize.entropy": "sample"}},
        public_datasets=("cwru",),
    ),
    *(
        Experiment(
            study=study,
            name=f"{study}-methods",
            title="The paper's method against the signature",
            runs=HEADLINE_RUNS,
            public_datasets=datasets,
        )
        for study, datasets in {
            "thermal": ("bnut",),
            "timefreq": ("adi",),
            "gramian": ("itsc",),
            "ensemble": ("cwru", "lapisco"),
        }.items()
    ),
)
EXPERIMENTS = {experiment.name: experiment for experiment in _EXPERIMENTS}


def list_public_runs() -> dict[RunKey, Overrides]:
    """Return the overrides of each run of `make public`. Experiments share equally named runs."""
    runs: dict[RunKey, Overrides] = {}
    for experiment in EXPERIMENTS.values():
        for dataset, name in product(experiment.public_datasets, experiment.runs):
            overrides = runs.setdefault((experiment.study, dataset, name), {"dataset": dataset})
            overrides |= experiment.runs[name] | PUBLIC_SIZES[experiment.study, dataset]
            overrides |= {} if name in HEADLINE_RUNS else experiment.reduced
    runs["ensemble", "cwru", "signature-10-splits"] = runs["ensemble", "cwru", "signature"]
    return {key: overrides | RUN_SIZES.get(key, {}) for key, overrides in runs.items()}
