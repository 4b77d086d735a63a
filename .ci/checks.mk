NEWEST_PYTHON := 3.15
UV := UV_NATIVE_TLS=1 .venv/tools/uv/bin/uv --quiet
TEST_TOOLS := hypothesis jsonschema openpyxl pytest
# These pass through every core library, and take under a minute.
CORE_TESTS := tests/test_api.py tests/test_stored_formats.py tests/readers/test_formats.py tests/readers/test_values.py \
	tests/readers/test_accents.py tests/release/test_exports.py tests/contract/test_contract.py tests/topology/test_repair.py

.PHONY: platforms versions lowest newest

platforms: setup  ## Type-check for macOS and for Windows, where Airflow does not run
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 privgeo_tasks

versions: lowest newest

lowest: .venv/tools/uv/bin/uv  ## Test the core with the oldest libraries that pyproject.toml allows
	$(UV) venv --clear --python $(BIN)/python .venv/$@
	$(UV) pip install --python .venv/$@ --resolution lowest-direct --editable .
	$(test-core)

# uv downloads that Python if the machine has neither it nor micromamba.
newest: .venv/tools/uv/bin/uv  ## Test the core with the newest Python and libraries
	[ -d .venv/tools/python$(NEWEST_PYTHON) ] || ! command -v micromamba || \
		micromamba create -qy -p "$(CURDIR)/.venv/tools/python$(NEWEST_PYTHON)" -c conda-forge python=$(NEWEST_PYTHON)
	PATH="$$PATH:$(CURDIR)/.venv/tools/python$(NEWEST_PYTHON)/bin" $(UV) venv --clear --python $(NEWEST_PYTHON) .venv/$@
	$(UV) pip install --python .venv/$@ --editable .
	$(test-core)

define test-core
$(UV) pip install --python .venv/$@ $(TEST_TOOLS)
.venv/$@/bin/pytest --quiet -p no:cacheprovider -m "not slow" $(CORE_TESTS)
endef

.venv/tools/uv/bin/uv: | $(BIN)/python
	$(PYTHON) -m venv .venv/tools/uv
	.venv/tools/uv/bin/python -m pip install --quiet uv
