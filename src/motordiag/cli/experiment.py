"""`motordiag experiment`: one of the papers' comparisons, from its runs to its tables."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from motordiag.errors import MotordiagError


def experiment(
    name: Annotated[str | None, Argument(help="Leave it out to list them all.")] = None,
    dataset: Annotated[
        str | None, Option(help="A built-in data set or a directory, in place of the study's own.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set-param", "-S", metavar="KEY=VALUE", help="For every run: train.trials=3."),
    ] = None,
) -> None:
    """Run one of the papers' comparisons as DVC experiments, and print its tables."""
    from motordiag.experiments.catalogue import EXPERIMENTS

    if name is None:
        for entry in EXPERIMENTS.values():
            print(f"{entry.name:18}{entry.study:10}{entry.title}")
        return
    if name not in EXPERIMENTS:
        raise MotordiagError(f"{name!r} is no experiment. Choose from {', '.join(EXPERIMENTS)}.")
    if not Path("dvc.yaml").is_file() or not find_spec("dvc"):
        raise MotordiagError("Run this at a repository's root, with the `train` extra installed.")

    from motordiag.config import parse_overrides
    from motordiag.experiments.running import run_experiment

    prefix = f"{EXPERIMENTS[name].study}."
    overrides = parse_overrides(text.removeprefix(prefix) for text in assignments or [])
    path = run_experiment(EXPERIMENTS[name], overrides | ({"dataset": dataset} if dataset else {}))
    print(path.read_text(encoding="utf-8"))
    print(f"These tables and each run's figures are in {path.parent}.")
