"""The two JSON files of a report: the headline scores, and what they were measured on."""

import hashlib
from typing import Any

import pandas as pd

from motordiag.config import EvaluateParams
from motordiag.evaluation.splits import Splitter
from motordiag.evaluation.summary import HeldOutDataset, Summary
from motordiag.studies.core.run import StudyRun

HEADLINE_METRICS = ("accuracy", "balanced_accuracy", "macro_f1", "macro_auroc")


def build_metrics(run: StudyRun, scores: pd.DataFrame) -> dict[str, Any]:
    """Return the content of metrics.json, from the unperturbed rows of `scores.csv`."""
    protocol, description = run.splitter.protocol, run.features.description
    clean = scores[scores["perturbation"] == "none"].set_index(["protocol", "metric"]).round(4)
    held_out, shuffled = clean["value"][protocol], clean["value"]["paper"]
    metrics = {
        "data": description.name,
        **({"test_data": test_name} if (test_name := description.test_dataset) else {}),
        "protocol": protocol,
        **{name: held_out[name] for name in HEADLINE_METRICS if name in held_out},
        "accuracy_interval": "{low:.2f} to {high:.2f}".format(**clean.loc[(protocol, "accuracy")]),
        "validation_accuracy": compute_validation_accuracy(run),
        "paper_split_accuracy": shuffled["accuracy"],
    }
    warnings = [
        f"{values['collapsed']:.0%} of {name} fits predict a single class; "
        f"the majority baseline is {values['majority_baseline']}"
        for name, values in [("held-out", held_out), ("shuffled", shuffled)]
        if values["collapsed"]
    ]
    return metrics | ({"collapsed": ". ".join(warnings)} if warnings else {})


def compute_validation_accuracy(run: StudyRun) -> float:
    """Return the accuracy on the validation rows of all held-out fits, to four decimals."""
    fits = [fit for fit in run.record.fits if fit.fold_key.protocol != "paper"]
    correct_count = sum(fit.validation_correct_count for fit in fits)
    return round(correct_count / sum(fit.validation_rows for fit in fits), 4)


def build_summary(
    run: StudyRun,
    groups: pd.DataFrame,
    params: EvaluateParams,
    predictions: pd.DataFrame | None = None,
) -> Summary:
    """Return the run's summary. `groups` and `predictions` are its tables of those names."""
    description, splitter = run.features.description, run.splitter
    held_out = groups[groups["protocol"] == splitter.protocol]
    exported_fit = run.record.exported_fit
    first_details, details = dict(run.record.fits[0].details), dict(exported_fit.details)
    first_details.pop("notes", None)
    return Summary(
        study=run.pipeline.study,
        method=run.record.method,
        dataset=description.name,
        origin=description.origin,
        credit=description.credit,
        notes=(*description.notes, *_list_test_notes(run, predictions), *details.pop("notes", [])),
        layout=description.layout,
        classes=splitter.classes,
        recordings=len(splitter.recordings),
        windows=int(splitter.recordings["windows"].sum()),
        protocol=splitter.protocol,
        groups=held_out["group"].nunique(),
        folds=held_out["fold"].nunique(),
        trials=held_out["trial"].nunique(),
        confidence=params.confidence,
        is_network="epochs" in first_details,
        splits_digest=_compute_splits_digest(run),
        first_fit=first_details,
        model_part="all" if run.record.final_fit else exported_fit.fold_key.name,
        model=details,
        test=_describe_test_set(splitter) if run.test_run else None,
    )


def _describe_test_set(splitter: Splitter) -> HeldOutDataset:
    test = splitter.test_splitter
    description, labels = test.dataset.description, set(test.recordings["label"])
    return HeldOutDataset(
        dataset=description.name,
        origin=description.origin,
        credit=description.credit,
        classes=tuple(label for label in test.classes if label in labels),
        recordings=len(test.recordings),
        windows=int(test.recordings["windows"].sum()),
        grouped_by="recording" if test.group_protocol == "time" else test.group_protocol,
        validated_by=splitter.group_protocol,
    )


def _list_test_notes(run: StudyRun, predictions: pd.DataFrame | None) -> list[str]:
    """Return the test set's own notes, and one for each class that only one side has."""
    if not run.test_run:
        return []
    description, recordings = run.test_run.features.description, run.test_run.features.recordings
    notes = [f"Test set: {note}" for note in description.notes]
    if untested := [name for name in run.record.classes if name not in set(recordings["label"])]:
        notes.append(
            f"{description.name} has no {', '.join(untested)}. The model may still predict those, "
            "which counts as an error; `shared_class_accuracy` allows it only the shared classes."
        )
    unknown = recordings[~recordings["label"].isin(["", *run.record.classes])]
    healthy = run.features.description.healthy
    for label, rows in unknown.groupby("label", sort=False):
        note = f"Not scored: {len(rows)} test recordings of {label}, a class that the model lacks."
        if predictions is not None and healthy:
            own = predictions[predictions["condition"] == label]
            count = (
                own.loc[own["recording"].isin(rows["recording"]), "predicted"] == healthy
            ).sum()
            note += f" It calls {count} of them {healthy}; see predictions.csv."
        notes.append(note)
    return notes


def _compute_splits_digest(run: StudyRun) -> str:
    splitter, digest = run.splitter, hashlib.sha256()
    features = splitter.test_splitter.dataset
    digest.update(
        splitter.test_splitter.recordings[["recording", "label", "length"]].to_json().encode()
    )
    for fit in run.record.fits:
        if fit.fold_key.protocol != "paper" and fit.fold_key.trial == 1:
            test = splitter.select_test_rows(fit.fold_key)
            starts = features.get_window_indices(test) * run.pipeline.window_spec.hop
            windows = pd.DataFrame({"index": features.recording_index[test], "start": starts})
            digest.update(windows.drop_duplicates().to_numpy("<i8").tobytes())
    return digest.hexdigest()[:16]
