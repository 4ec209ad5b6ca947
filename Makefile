PYTHON ?= python3
INSTALLED := .venv/installed
PEERS_INSTALLED := .venv/peers-installed
# uv finds or fetches the Python of .python-version. Without one on the PATH, it is installed in .uv.
UV := $(or $(shell command -v uv),.uv/bin/uv)
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: repro install test public bench requirements

repro: $(INSTALLED)
	.venv/bin/dvc repro

install: $(INSTALLED)

test: $(INSTALLED)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports --no-logo
	.venv/bin/mypy
	.venv/bin/pytest -n 2 --dist loadfile --no-loadscope-reorder

# DVC reads the list of runs before it runs a stage. No run keeps two cores busy, so two go at once.
public: $(PEERS_INSTALLED)
	.venv/bin/python src/plan_public.py
	sed -n 's|^- |reports/public/dvc.yaml:run@|p' reports/public/runs.yaml \
		| xargs -n 3 -P 2 .venv/bin/dvc --wait-for-lock repro --single-item
	.venv/bin/dvc repro reports/public/dvc.yaml

bench: $(PEERS_INSTALLED)
	.venv/bin/python -m benchmarks
	.venv/bin/python -m tools.publish

requirements: | $(UV)
	$(UV) pip compile pyproject.toml --extra train --extra dev --universal --upgrade \
		--no-annotate --custom-compile-command "make requirements" --quiet -o requirements.txt

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/python -m pip install --quiet uv

# An environment of another Python version is replaced.
$(INSTALLED): requirements.txt pyproject.toml .python-version | $(UV)
	grep -qs "^version_info = $$(cat .python-version)" .venv/pyvenv.cfg || $(UV) venv --quiet --clear --seed .venv
	$(UV) pip install --quiet --python .venv --compile-bytecode -r requirements.txt -e .
	.venv/bin/python -m compileall -q src
	touch $@

$(PEERS_INSTALLED): $(INSTALLED)
	$(UV) pip install --quiet --python .venv --compile-bytecode --constraint requirements.txt -e ".[bench]"
	touch $@
