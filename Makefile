PYTHON ?= python3
# Installs skip compiling, so each new interpreter would take seconds if the first could not leave its bytecode.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
PIP_INSTALL := $(BIN)/pip install --quiet --no-compile --editable
# A skip is a failure where the environment was built for the very tests that it runs.
PYTEST_IN = $(<D)/bin/python -m pytest --no-skips

.PHONY: demo test test-slow test-portable test-real-data test-browser test-fuzz test-gpu test-spark test-install
.PHONY: test-exhaustive test-lowest test-implicit test-rectools test-lenskit test-embeddings lint benchmark environments clean

demo: .venv/installed
	$(BIN)/chebycf demo

# These start processes, draw figures, follow the manual or solve dense problems.
SLOW := tests/cli/test_faults.py tests/cli/test_nothing_is_lost.py tests/server/test_command.py tests/report tests/reproduce \
	tests/spectral/test_equation_13.py tests/test_docs.py

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(SLOW:%=--ignore %)

test-slow: .venv/installed-dev
	$(BIN)/pytest $(SLOW)

test-real-data: MARKS := real_data and not gpu
test-exhaustive: MARKS := exhaustive
test-real-data test-exhaustive: .venv/installed-dev
	@test -d "$(DATA)" || { echo "Name the folder of the data sets: make $@ DATA=FOLDER" >&2; exit 1; }
	CHEBYCF_DATA="$(abspath $(DATA))" $(BIN)/pytest -m "$(MARKS)"

test-browser: .venv/installed-dev
	$(BIN)/pytest -m browser

test-fuzz: .venv/installed-dev
	$(BIN)/pytest -m fuzz

test-install: .venv/installed-dev
	$(BIN)/pytest -m install tests/test_install.py

test-gpu: .venv/full/installed
	CHEBYCF_DATA="$(abspath $(DATA))" $(<D)/bin/pytest -m gpu
	TRITON_INTERPRET=1 $(<D)/bin/pytest -m gpu tests/kernels tests/gpu/test_triton.py

# On jobs this short, Java would spend more on its optimising compiler and parallel collector than they save.
test-spark: export JAVA_TOOL_OPTIONS := -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
test-spark: .venv/full/installed
	$(PYTEST_IN) tests/spark
	$(PYTEST_IN) tests/test_reference.py tests/test_docs.py -k spark

test-lenskit: .venv/full/installed
	$(<D)/bin/python -c "import lenskit"  # Some of the tests that LensKit ships skip themselves.
	$(<D)/bin/pytest tests/adapters/test_lenskit.py tests/test_docs.py -k lenskit

test-embeddings: .venv/full/installed
	$(PYTEST_IN) -m embeddings tests/ranker/test_embeddings.py tests/test_docs.py

test-implicit: .venv/implicit/installed
	$(PYTEST_IN) tests/adapters/test_implicit.py tests/test_docs.py -k implicit

test-rectools: .venv/rectools/installed
	$(PYTEST_IN) tests/adapters/test_rectools.py tests/test_docs.py -k rectools

# The same kernels compiled for the processor family's baseline: no AVX-512, AVX2 or fused multiply-add.
test-portable: .venv/installed-dev
	NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=.venv/portable-kernels \
		$(BIN)/pytest tests/kernels tests/spectral tests/ranker/test_parts.py tests/model/test_lists.py

# These go through every dependency. Another release of Numba would evict the cached kernels, so it gets its own folder.
LOWEST := tests/adapters/test_implicit.py tests/cli/test_commands.py tests/data tests/kernels tests/model/test_model_file.py \
	tests/released tests/report/test_report.py tests/server/test_access.py tests/server/test_routes.py tests/test_docs.py

test-lowest: .venv/lowest/installed
	NUMBA_CACHE_DIR="$(abspath $(<D))/kernels" $(<D)/bin/python -m pytest $(LOWEST) \
		-k "not (report-plain or reproduce-plain or serving-plain)"

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

benchmark: benchmark-race

BENCHMARK = $(<D)/bin/python benchmarks/$(@:benchmark-%=%).py $(if $(DATA),--data "$(DATA)")

benchmark-gpu benchmark-spark: .venv/full/installed
	$(BENCHMARK)

benchmark-adapters: .venv/implicit/installed .venv/rectools/installed .venv/full/installed
	$(BENCHMARK) implicit
	.venv/rectools/bin/python benchmarks/adapters.py rectools $(if $(DATA),--data "$(DATA)")
	.venv/full/bin/python benchmarks/adapters.py lenskit $(if $(DATA),--data "$(DATA)")

benchmark-transformer: .venv/transformer/installed
	$(BENCHMARK)

benchmark-scale: .venv/implicit/installed
	$(<D)/bin/python benchmarks/scale.py

benchmark-serving: .venv/installed-dev
	@test -f "$(MODEL)" || { echo "Name a model file: make $@ MODEL=FILE" >&2; exit 1; }
	$(BIN)/python benchmarks/serving.py "$(MODEL)"

# Most of the others compare with implicit.
benchmark-%: .venv/implicit/installed benchmarks/%.py
	$(BENCHMARK)

clean:
	rm -rf .venv .mypy_cache .pytest_cache .ruff_cache .hypothesis

# In this folder, pyenv looks for the Python that .python-version names. Without it, it fails or starts the system's old one.
NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 14) and "chebycf needs Python 3.14 or later: add PYTHON=PATH")'

$(BIN)/pip:
	@$(PYTHON) $(NEW_ENOUGH) 2>/dev/null || { cd / && $(PYTHON) $(NEW_ENOUGH); } && $(PYTHON) -m venv "$(CURDIR)/.venv"

.venv/installed: pyproject.toml | $(BIN)/pip
	$(PIP_INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(PIP_INSTALL) ".[dev]"
	@touch $@ .venv/installed

# The further environments share their files through uv's cache.
environments: $(patsubst %,.venv/%/installed,implicit rectools lowest full)

CREATE = $(BIN)/uv venv --quiet --clear $(@D) --python
INSTALL = $(BIN)/uv pip install --quiet --python $(@D)/bin/python

# The large extras. PyTorch alone takes gigabytes.
.venv/full/installed: pyproject.toml | .venv/installed-dev
	$(CREATE) $(BIN)/python
	$(INSTALL) --editable ".[dev,gpu,lenskit,spark]" sentence-transformers
	@touch $@

# implicit and RecTools need Python 3.14, and RecTools brings a fork of implicit under the same name.
.venv/implicit/installed: pyproject.toml | .venv/installed-dev
	$(CREATE) 3.14
	$(INSTALL) --editable ".[dev,implicit]"
	@touch $@

.venv/rectools/installed: pyproject.toml | .venv/installed-dev
	$(CREATE) 3.14
	$(INSTALL) --editable ".[rectools]" hypothesis pytest
	@touch $@

.venv/transformer/installed: pyproject.toml | .venv/installed-dev
	$(CREATE) 3.14
	$(INSTALL) --no-config --editable ".[rectools]" "rectools[torch]"  # The override in pyproject.toml would drop the extra.
	@touch $@

.venv/lowest/installed: pyproject.toml | .venv/installed-dev
	$(CREATE) 3.14
	$(BIN)/uv pip compile --quiet --python $(@D)/bin/python --resolution lowest-direct pyproject.toml \
		--extra implicit --extra plot --extra serve --output-file $(@D)/lowest.txt >/dev/null
	$(INSTALL) --editable . --requirement $(@D)/lowest.txt httpx hypothesis openpyxl polars psutil pytest
	@touch $@
