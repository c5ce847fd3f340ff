PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-portable test-real-data test-browser test-fuzz test-spark lint benchmark benchmark-serving clean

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
	CHEBYCF_DATA="$(DATA)" $(BIN)/pytest -m real_data

test-browser: .venv/installed-dev
	$(BIN)/pytest -m browser

test-fuzz: .venv/installed-dev
	$(BIN)/pytest -m fuzz tests/server tests/test_fuzzing.py

test-spark: .venv/installed-spark
	$(BIN)/pytest tests/spark

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

benchmark: benchmark-race

benchmark-accuracy benchmark-commands benchmark-race benchmark-rivals benchmark-scale benchmark-search: .venv/installed-dev
	$(BIN)/python benchmarks/$(@:benchmark-%=%).py $(if $(DATA),--data "$(DATA)")

benchmark-spark: .venv/installed-spark
	$(BIN)/python benchmarks/spark.py $(if $(DATA),--data "$(DATA)")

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

.venv/installed-spark: .venv/installed-dev
	$(BIN)/pip install --quiet --editable ".[spark]"
	@touch $@
