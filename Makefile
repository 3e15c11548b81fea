PYTHON ?= python3
# Compiling every module of every dependency doubles the time, and most are never imported.
INSTALL = -m pip install --quiet --disable-pip-version-check --no-compile
# So those that are imported must be kept, though many containers turn that off.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-firefox test-integration check-install screenshots

demo: .venv/ready
	.venv/bin/annotator demo $(ARGS)

# Files run in their own order: xdist's would leave the few long browser tests until last.
test: .venv-test/ready
	.venv-test/bin/python tests/project/find_chromium.py
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports
	OMP_NUM_THREADS=1 .venv-test/bin/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

# Needs Firefox, as firefox-esr or firefox on the PATH.
test-firefox: .venv-test/ready
	.venv-test/bin/pytest tests/ui/in_firefox.py

# Needs LibreOffice Calc and llama.cpp, as soffice and llama-server on the PATH, and downloads a
# model of 270 MB. PyRIT and Inspect AI take over a gigabyte, so each has its own venv.
test-integration: .venv-integration/ready .venv-inspect/ready
	.venv-integration/bin/pytest tests/exporting/in_*.py $(ARGS)
	.venv-inspect/bin/pytest tests/importing/harnesses/in_*.py tests/judges/in_*.py tests/in_*.py $(ARGS)

# Apart from `test`, which reaches no network once it is installed.
check-install: .venv-test/ready
	.venv-test/bin/python tests/project/find_chromium.py
	.venv-test/bin/python -m tests.project.check_install

screenshots: .venv-test/ready
	.venv-test/bin/python tests/project/find_chromium.py
	.venv-test/bin/python -m docs.screenshots $(ARGS)

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv; the first time takes about a minute."
	.venv/bin/python $(INSTALL) -e .
	touch $@

.venv-test/ready: pyproject.toml .ci/constraints.txt
	$(PYTHON) -m venv .venv-test
	.venv-test/bin/python $(INSTALL) -c .ci/constraints.txt -e ".[test]"
	touch $@

.venv-integration/ready: pyproject.toml .ci/constraints.txt .ci/integration.txt
	$(PYTHON) -m venv .venv-integration
	.venv-integration/bin/python $(INSTALL) -c .ci/constraints.txt -r .ci/integration.txt -e .
	touch $@

.venv-inspect/ready: pyproject.toml .ci/inspect.txt
	$(PYTHON) -m venv .venv-inspect
	.venv-inspect/bin/python $(INSTALL) -r .ci/inspect.txt -e ".[inspect]"
	touch $@
