# Every target does its own set-up, and needs only Python 3.11 to 3.14, pip and make.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench browser servers

demo: .venv/runs
	@$(BIN)/backburn demo $(ARGS)

test: .venv/develops .venv/node/installed browser servers
	@$(BIN)/python -m compileall -q platform web policies  # the tests start many processes
	$(BIN)/pytest -q -n 3 --dist loadfile $(ARGS)

lint: .venv/develops
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: .venv/develops
	$(BIN)/python -m tests.benchmarks $(ARGS)

.venv/node/installed: tests/install_node.py | .venv/develops
	$(BIN)/python tests/install_node.py
	@touch $@

# The machine's Chromium if it has one; else Debian's, if we may install it; else Playwright's.
browser: .venv/develops
	@command -v chromium >/dev/null \
	|| { [ "$$(id -u)" = 0 ] && [ -e /etc/debian_version ] && ! grep -qi ubuntu /etc/os-release \
	     && apt-get update -qq && apt-get install -y -qq chromium >/dev/null; } \
	|| $(BIN)/playwright install chromium

# Without Debian's build of one of these, the few tests that need it are skipped. CI refuses that.
servers:
	@for each in pgbouncer:pgbouncer sshd:openssh-server; do \
	  PATH="$$PATH:/usr/sbin" command -v $${each%:*} >/dev/null \
	  || { [ "$$(id -u)" = 0 ] && [ -e /etc/debian_version ] \
	       && apt-get update -qq && apt-get install -y -qq $${each#*:} >/dev/null; } \
	  || echo "$${each%:*} is missing, so its tests cannot run. Install it with apt, dnf or brew."; \
	done

# Debian's Python comes without ensurepip, so the pip outside does the installing.
$(BIN)/python:
	$(PYTHON) -m venv --without-pip .venv

# Without --only-binary, pip takes the newest release even if it has to compile it.
.venv/runs: pyproject.toml | $(BIN)/python
	@echo "Installing Backburn into .venv"
	@$(PYTHON) -m pip --python $(BIN)/python install --quiet --only-binary :all: --editable . \
	|| { echo "The install failed. Wheels exist for Python 3.11 to 3.14, on Linux and macOS."; \
	     echo "To use another Python: rm -r .venv && make demo PYTHON=python3.14"; exit 1; }
	@touch $@

.venv/develops: pyproject.toml | $(BIN)/python
	@echo "Installing Backburn and its test tools into .venv"
	@$(PYTHON) -m pip --python $(BIN)/python install --quiet --prefer-binary --editable '.[dev]'
	@touch $@ .venv/runs
