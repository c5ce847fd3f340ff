PYTHON ?= python3
BIN := .venv/bin
NEWER_PYTHON ?= .venv/python3.13/bin/python

.PHONY: demo test test-slow test-portable test-real-data test-browser test-fuzz test-gpu test-spark
.PHONY: test-install test-lowest test-rectools test-lenskit lint benchmark clean

demo: .venv/installed
	$(BIN)/chebycf demo

# These start processes or draw figures.
SLOW := tests/cli/test_faults.py tests/server/test_command.py tests/report tests/reproduce

test: .venv/installed-dev
	$(BIN)/pytest $(SLOW:%=--ignore %)

test-slow: .venv/installed-dev
	$(BIN)/pytest $(SLOW)

# The same kernels compiled for the processor family's baseline: no AVX-512, AVX2 or fused multiply-add.
test-portable: .venv/installed-dev
	NUMBA_CPU_NAME=generic $(BIN)/pytest tests/kernels tests/spectral tests/model/test_lists.py

test-real-data: .venv/installed-dev
	@test -d "$(DATA)" || { echo "Name the folder of the data sets: make $@ DATA=FOLDER" >&2; exit 1; }
	CHEBYCF_DATA="$(DATA)" $(BIN)/pytest -m "real_data and not gpu"

test-browser: .venv/installed-dev
	$(BIN)/pytest -m browser

test-fuzz: .venv/installed-dev
	$(BIN)/pytest -m fuzz tests/server tests/test_fuzzing.py

test-gpu: .venv/installed-gpu
	CHEBYCF_DATA="$(DATA)" $(BIN)/pytest -m gpu
	TRITON_INTERPRET=1 $(BIN)/pytest -m gpu tests/kernels tests/gpu/test_triton.py

test-spark: .venv/installed-spark
	$(BIN)/pytest tests/spark tests/test_reference.py

test-install: .venv/installed-dev $(NEWER_PYTHON)
	CHEBYCF_NEWER_PYTHON="$(NEWER_PYTHON)" $(BIN)/pytest -m install tests/test_install.py

# These go through every dependency. Another release of Numba would evict the cached kernels, so it gets its own folder.
LOWEST := tests/adapters/test_implicit.py tests/cli/test_commands.py tests/data tests/kernels tests/model/test_model_file.py \
	tests/model/test_single.py tests/report/test_report.py tests/server/test_access.py tests/server/test_routes.py \
	tests/test_docs.py

test-lowest: .venv/lowest/installed
	NUMBA_CACHE_DIR=.venv/lowest/kernels .venv/lowest/bin/python -m pytest $(LOWEST)

test-rectools test-lenskit: test-%: .venv/%/installed
	.venv/$*/bin/python -m pytest tests/adapters/test_$*.py "tests/test_docs.py::test_an_adapters_example_runs[$*]"

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

benchmark: benchmark-race

benchmark-accuracy benchmark-race benchmark-rivals benchmark-scale benchmark-search benchmark-width: .venv/installed-dev
	$(BIN)/python benchmarks/$(@:benchmark-%=%).py $(if $(DATA),--data "$(DATA)")

benchmark-gpu benchmark-spark: benchmark-%: .venv/installed-%
	$(BIN)/python benchmarks/$*.py $(if $(DATA),--data "$(DATA)")

benchmark-adapters: .venv/installed-dev .venv/rectools/installed .venv/lenskit/installed
	$(BIN)/python benchmarks/adapters.py implicit $(if $(DATA),--data "$(DATA)")
	.venv/rectools/bin/python benchmarks/adapters.py rectools $(if $(DATA),--data "$(DATA)")
	.venv/lenskit/bin/python benchmarks/adapters.py lenskit $(if $(DATA),--data "$(DATA)")

benchmark-serving: .venv/installed-dev
	@test -f "$(MODEL)" || { echo "Name a model file: make $@ MODEL=FILE" >&2; exit 1; }
	$(BIN)/python benchmarks/serving.py "$(MODEL)"

clean:
	rm -rf .venv .mypy_cache .pytest_cache .ruff_cache .hypothesis

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	@touch $@ .venv/installed

# PIN adds requirements, such as one release of PyTorch.
.venv/installed-gpu .venv/installed-spark: .venv/installed-%: .venv/installed-dev
	$(BIN)/pip install --quiet --editable ".[$*]" $(PIN)
	@touch $@

# Environments whose pins conflict with those above, or with each other's.
INSTALL_INTO = $(BIN)/uv pip install --quiet --python $(@D)/bin/python hypothesis pytest
FROM_CONDA_FORGE := micromamba create --yes --quiet --channel conda-forge python=3.13

.venv/lowest/installed: pyproject.toml | .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip compile --quiet --python $(BIN)/python --resolution lowest-direct pyproject.toml \
		--extra implicit --extra plot --extra serve --output-file $(@D)/lowest.txt >/dev/null
	$(INSTALL_INTO) httpx polars psutil --editable . --requirement $(@D)/lowest.txt
	@touch $@

.venv/rectools/installed: pyproject.toml | .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(INSTALL_INTO) --editable ".[rectools]"
	@touch $@

# LensKit needs PyTorch, and conda-forge's build comes without gigabytes of CUDA.
.venv/lenskit/installed: pyproject.toml | .venv/installed-dev
	$(FROM_CONDA_FORGE) pytorch-cpu --prefix "$(abspath $(@D))"
	$(INSTALL_INTO) --editable ".[lenskit]"
	@touch $@

.venv/python3.13/bin/python:
	$(FROM_CONDA_FORGE) --prefix "$(abspath .venv/python3.13)"
