"""The stages of a dvc.yaml with their loops unrolled, without importing DVC."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

_VARIABLE = re.compile(r"\$\{([^}]+)\}")


@dataclass(frozen=True)
class Stage:
    """A stage's command, and the paths of its dependencies and outputs."""

    cmd: str
    deps: frozenset[str]
    outs: frozenset[str]


def list_stages(read_yaml: Callable[[str], Mapping[str, Any]]) -> dict[str, Stage]:
    """Return the stages by the names that dvc.lock gives them, such as `train@thermal`.

    `read_yaml` maps a path relative to dvc.yaml to its content, which is empty for a missing file.
    An unknown variable is a LookupError or a TypeError.
    """
    pipeline, scope = read_yaml("dvc.yaml"), dict(read_yaml("params.yaml"))
    for block in pipeline.get("vars", []):
        scope |= block if isinstance(block, dict) else read_yaml(block)
    stages = {}
    for name, body, variables in _unroll_stages(pipeline.get("stages", {}), scope):
        # An output with options is a mapping whose only key is the path.
        outs = (next(iter(out)) if isinstance(out, dict) else out for out in body.get("outs", []))
        stages[name] = Stage(
            _interpolate(body["cmd"], variables),
            frozenset(_interpolate(path, variables) for path in body.get("deps", [])),
            frozenset(_interpolate(path, variables) for path in outs),
        )
    return stages


def _unroll_stages(stages: dict[str, Any], scope: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    for name, stage in stages.items():
        if "foreach" not in stage:
            yield name, stage, scope
            continue
        loop = stage["foreach"]
        items = _get_variable(loop.strip("${}"), scope) if isinstance(loop, str) else loop
        pairs = items.items() if isinstance(items, dict) else zip(items, items, strict=True)
        for key, item in pairs:
            yield f"{name}@{key}", stage["do"], scope | {"key": key, "item": item}


def _interpolate(text: object, scope: dict[str, Any]) -> str:
    return _VARIABLE.sub(lambda match: str(_get_variable(match[1], scope)), str(text))


def _get_variable(name: str, scope: dict[str, Any]) -> Any:
    return reduce(getitem, name.strip().split("."), scope)
