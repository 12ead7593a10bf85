# Targets that need MySQL or Redis start their own on loopback, and install them if need be.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
MODULES := . bench/baseline

.PHONY: build test lint demo dev bench

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/cachesync ./cmd/cachesync

# -count=1: Go's test cache knows neither the servers nor the binary that the tests build.
# -parallel: most tests wait for servers more than they compute.
test:
	go test -race -count=1 -parallel=4 -timeout=12m ./...

lint:
	for module in $(MODULES); do (cd $$module && golangci-lint run ./... && go vet ./...) || exit 1; done

demo dev: build
	go build -o bin/demo ./examples/demo
	CACHESYNC_BIN=bin/cachesync bin/demo $(if $(filter dev,$@),-stay)

# For example: make bench BENCH='-rows 100000 -only write'
bench: build
	go build -o bin/bench ./bench
	CACHESYNC_BIN=bin/cachesync bin/bench $(BENCH)

-include mk/*.mk
