"""The fault taxonomy of the built-in data sets, and the class names of two sets that meet."""

import re
from collections.abc import Collection

# Each fault, and the labels of the built-in sets that are its severities, phases or synonyms.
FAULT_PATTERNS = {
    "inner": r"inner(_\w+)?",
    "outer": r"outer(_\w+)?|OR",
    "ball": r"ball(_\w+)?",
    "bearing": r"bearing|BD",
    "corrosion": r"corrosion\d|COR\d",
    "imbalance": r"imbalance(_\w+)?|rotor|U|UNB\d?",
    "misalignment": r"misalignment|shaft|M|MIS|Mal[\d.]+",
    "broken_bar": r"broken_bar|[HO]B|[H12]BRB",
    "stator_short": r"stator_short|[ABC](&[ABC])*\d0|(high|low)\d",
    "gear_wear": r"(W|GB)\d\d",
}
# Some sets do not say which part of the bearing is damaged.
PARENT_FAULTS = dict.fromkeys(("inner", "outer", "ball"), "bearing")


def get_fault(label: str) -> str:
    """Return the fault of a built-in set's `label`, or the label itself if it has no variants."""
    faults = (fault for fault, pattern in FAULT_PATTERNS.items() if re.fullmatch(pattern, label))
    return next(faults, label)


def map_labels(
    labels: Collection[str], other_labels: Collection[str], *, is_other_built_in: bool
) -> dict[str, str]:
    """Return the class of each of a built-in set's `labels`, where it meets `other_labels`.

    A label becomes its fault, or that fault's parent if the other set has only the parent. A
    directory's labels are never interpreted: if it has a variant of a fault, all variants stay.
    """
    other_classes = set(map(get_fault, other_labels) if is_other_built_in else other_labels)

    unmerged_faults = {get_fault(label) for label in labels if label in other_classes}

    def map_label(label: str) -> str:
        if (fault := get_fault(label)) in unmerged_faults:
            return label
        parent = PARENT_FAULTS.get(fault, fault)
        return parent if parent in other_classes and fault not in other_classes else fault

    return {label: map_label(label) for label in labels}
