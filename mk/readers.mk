.PHONY: scenarios lint-python

# For example: make scenarios SCENARIOS='-only stampede'
scenarios: build
	go build -o bin/scenarios ./examples/scenarios
	CACHESYNC_BIN=bin/cachesync bin/scenarios $(SCENARIOS)

lint-python:
	python=$$(go run ./internal/testserver/python) && cd examples/python && \
		"$$python" -m ruff check --no-cache && \
		"$$python" -m ruff format --no-cache --check && \
		"$$python" -m mypy --cache-dir=/dev/null
