PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: install demo demo-stack servers test test-quick lint shipper evaluate faults grid live bench bench-reading bench-report bench-detect bench-shipper bench-store bench-state bench-watch bench-growth generated clean

install: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	@$(BIN)/condorscope demo

demo-stack: $(READY)
	@$(BIN)/python -m deploy.stack.demo

servers: $(READY)
	@$(BIN)/python -m deploy.stack.servers

# Many tests wait for a server, so three run at once.
test: $(READY)
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

# The steps from log line to incident, which need no server.
test-quick: $(READY)
	$(BIN)/pytest $(addprefix tests/,knowledge parse assemble pair diagnose detect paste core captures test_manual.py) $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

shipper: $(READY)
	$(BIN)/python -m deploy.build_shipper dist/condorscope-ship.pyz

evaluate: $(READY)
	$(BIN)/python -m tools.evaluation $(ARGS)

faults: $(READY)
	$(BIN)/python -m tools.faults $(ARGS)

grid: $(READY)
	$(BIN)/python -m tools.grid $(ARGS)

live: $(READY)
	$(BIN)/python -m tools.live $(ARGS)

bench: $(READY)
	$(BIN)/python -m tools.benchmarks.pipeline $(ARGS)

bench-reading: $(READY)
	$(BIN)/python -m tools.benchmarks.reading $(ARGS)

bench-report: $(READY)
	$(BIN)/python -m tools.benchmarks.report $(ARGS)

bench-detect: $(READY)
	$(BIN)/python -m tools.evaluation.scale $(ARGS)

bench-shipper: $(READY)
	$(BIN)/python -m tools.benchmarks.shipper $(ARGS)

bench-store: $(READY)
	$(BIN)/python -m tools.benchmarks.store $(ARGS)

bench-state: $(READY)
	$(BIN)/python -m tools.benchmarks.state

bench-watch: $(READY)
	$(BIN)/python -m tools.benchmarks.watch $(ARGS)

bench-growth: $(READY)
	$(BIN)/python -m tools.benchmarks.growth

generated: $(READY)
	$(BIN)/python -m deploy.grafana.build
	$(BIN)/python -m tools.manual

clean:
	rm -rf .venv build dist
