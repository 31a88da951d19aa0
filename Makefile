# Every target sets up what it needs. Run `make help` for the list.

CARGO_HOME ?= $(HOME)/.cargo
export PATH := $(CURDIR)/.tools/go/bin:$(CARGO_HOME)/bin:$(PATH)
CARGO_TARGET_DIR ?= target
PYTHON := .venv/bin/python
# Static programs with no path of this machine in them. Tests and lints share the compiled packages.
GO_ENV := CGO_ENABLED=0 GOFLAGS="-trimpath $$(go env GOFLAGS)"
GO := $(GO_ENV) go
# Cached findings hold absolute paths, so those of another checkout escape their exclusions.
LINT_CACHE := GOLANGCI_LINT_CACHE="$(CURDIR)/.tools/golangci-lint/cache"
SCRIPTS := .ci/run $(wildcard scripts/*.sh)
# One for each folder services/X-server.
SCHEMES := $(patsubst services/%-server/,%,$(wildcard services/*-server/))
ENCLAVES := $(SCHEMES) stateless
BENCH ?= $(basename $(notdir $(shell grep -l '^if __name__ == .__main__.:' bench/*.py)))

.PHONY: help setup python go build build-rust build-go enclaves reproducible demo test test-s3 lint bench clean

help: ## Show this list
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' $(MAKEFILE_LIST)

include $(wildcard mk/*.mk)

setup: ## Install missing system packages, and Rust if need be
	@scripts/setup.sh

python: setup
	@scripts/setup.sh python

go: setup
	@scripts/setup.sh go

build: build-rust build-go ## Build every program into bin/

build-rust: enclaves
	cargo build --locked --release --workspace
	install -D -t bin $(addprefix $(CARGO_TARGET_DIR)/release/,quoth quoth-attester $(SCHEMES:%=quoth-%-server))
	install -D -t bin/support $(CARGO_TARGET_DIR)/release/quoth-tamper-proxy

build-go: go
	$(GO) build -o bin/quoth-log ./merkle-commit/server

enclaves: setup ## Build only the enclaves into bin/
	for scheme in $(ENCLAVES); do scripts/build-enclave.sh "quoth-$$scheme-enclave" || exit; done
	install -D -t bin $(ENCLAVES:%=$(CARGO_TARGET_DIR)/enclave/quoth-%-enclave)

reproducible: setup ## Check that two clones of the last commit build the same enclaves
	@scripts/check-reproducible.sh

demo: build-rust ## Look up and intersect privately with real data, and see a tampered reply refused
	@scripts/demo.sh

test: build python ## Run every test but those of S3, faults, the cluster and the sealed image
	scripts/build-enclave.sh quoth-hostile-enclave
	install -D -t bin/support $(CARGO_TARGET_DIR)/enclave/quoth-hostile-enclave
	$(GO) build -o bin/support/ tool ./merkle-commit/tests/tessera-client ./merkle-commit/server/internal/rules/rules-oracle
	$(GO) test ./...
	cargo test --locked --release --workspace -- --skip sealed::boots:: --skip faults::

test-s3: build-rust ## Test against a real S3 server; needs micromamba
	@scripts/setup.sh seaweedfs
	@scripts/test-s3.sh

lint: python go ## Check formatting, lints and types
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --features quoth-fuzz/libfuzzer -- -D warnings
	@scripts/setup.sh golangci-lint
	$(GO) mod tidy -diff
	$(GO_ENV) $(LINT_CACHE) .tools/golangci-lint/bin/golangci-lint run --allow-parallel-runners
	.venv/bin/ruff format --check --quiet
	.venv/bin/ruff check --quiet
	.venv/bin/mypy
	shellcheck $(SCRIPTS)

bench: build python ## Run every benchmark, or one with BENCH=pir
	@failed=; for name in $(BENCH); do \
		echo "== $$name"; $(PYTHON) "bench/$$name.py" || failed="$$failed $$name"; \
	done; [ -z "$$failed" ] || { echo "failed:$$failed" >&2; exit 1; }

clean: ## Remove all that was built
	rm -rf bin .tools .venv $(CARGO_TARGET_DIR)
