"""All training stages of one study in this process, without DVC."""

from pathlib import Path

from motordiag.stages.acquire import acquire
from motordiag.stages.configure import configure
from motordiag.stages.evaluate import open_run
from motordiag.stages.featurize import featurize
from motordiag.stages.preprocess import preprocess
from motordiag.stages.train import train
from motordiag.studies.core.parameters import StageConfig, StudyParams
from motordiag.studies.core.run import StudyRun


def run_training_stages(params: StudyParams, directory: Path) -> StudyRun:
    """Fill `directory` as `dvc repro train@<study>` fills `data/<study>`."""

    def read_config(stage: str) -> StageConfig:
        return StageConfig.read(directory / "settings" / f"{stage}.json")

    raw, windows, features = (directory / name for name in ("raw", "windows", "features"))
    configure(params, directory)
    acquire(read_config("acquire"), directory / "source", raw)
    preprocess(read_config("preprocess"), raw, windows)
    featurize(read_config("featurize"), windows, features)
    costs = train(read_config("train"), features, directory / "folds", directory / "model.onnx")
    costs.to_csv(directory / "costs.csv", index=False)
    return open_run(read_config("evaluate"), directory)
