"""What the package imports is declared, and the base commands need no extra."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import numpy as np
import pytest

# Installed by a declared package, which also pins their versions.
TRANSITIVE_PROVIDERS = {"keras": "tensorflow", "distributed": "dask"}
# Of the `bench` extra, which is not installed for the tests. Only benchmarks import them.
PEER_MODULES = {"predictive_maintenance_mcp", "statorscope"}
BLOCKING_SCRIPT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split()))  # importing one of these now fails
from motordiag.cli import main
main()
"""


def parse_package_name(requirement):
    return re.sub(r"[_.]", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


@pytest.fixture(scope="module")
def providers():
    installed = {
        module: set(map(parse_package_name, names))
        for module, names in packages_distributions().items()
    }
    return installed | {module: {name} for module, name in TRANSITIVE_PROVIDERS.items()}


@pytest.fixture(scope="module")
def declared(root):
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    lists = {"base": project["dependencies"], **project["optional-dependencies"]}
    return {extra: set(map(parse_package_name, names)) for extra, names in lists.items()}


def test_every_import_is_declared(root, providers, declared):
    imported = set()
    for path in (root / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.split(".")[0])
    third_party = imported - sys.stdlib_module_names - {"motordiag"} - PEER_MODULES
    usable = declared["base"] | declared["train"]
    assert {module for module in third_party if not providers[module] & usable} == set()


def test_base_commands_import_nothing_from_an_extra(tmp_path, providers, declared):
    extras = declared["train"] | declared["dev"]
    blocked = " ".join(module for module, names in providers.items() if names <= extras)
    assert {"dvc", "skl2onnx", "tensorflow"} <= set(blocked.split())
    rng = np.random.default_rng(0)
    for label in ("healthy", "worn"):
        (tmp_path / label).mkdir()
        np.savez(tmp_path / label / "1.npz", x=rng.normal(size=24_000), fs=12_000)
    for arguments, expected in [
        ("inspect worn/1.npz", "12,000 Hz"),
        (
            "diagnose bearing worn/1.npz --rpm 1800 --bpfo 3.6 --bpfi 5.4 --bsf 4.7 --ftf 0.4",
            "1.npz",
        ),
        ("assess worn/1.npz --rpm 1800 --report report.html", "Report: "),
        ("check .", "Protocol: time"),
    ]:
        command = [sys.executable, "-c", BLOCKING_SCRIPT, blocked, *arguments.split()]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert expected in result.stdout, result.stderr
