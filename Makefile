# Every target sets up what it needs. Run `make help` for the list.

CARGO_HOME ?= $(HOME)/.cargo
export PATH := $(CURDIR)/.tools/go/bin:$(CARGO_HOME)/bin:$(PATH)
CARGO_TARGET_DIR ?= target
# Cargo counts its own jobs, and would warn that it cannot join those of a parallel make.
export CARGO_MAKEFLAGS :=
PYTHON := .venv/bin/python
# Static programs with no path of this machine in them. Tests and lints share the compiled packages.
GO_ENV := CGO_ENABLED=0 GOFLAGS="-trimpath $$(go env GOFLAGS)"
GO := $(GO_ENV) go
# Cached findings hold absolute paths, so those of another checkout escape their exclusions.
LINT_CACHE := GOLANGCI_LINT_CACHE="$(CURDIR)/.tools/golangci-lint/cache"
SCRIPTS := .ci/run $(wildcard scripts/*.sh)
# The names of the packages in some folders.
packages = $(shell sed -s -n '2s/^name = "\(.*\)"/\1/p' $(wildcard $(1:%=%/Cargo.toml)))
PROGRAMS := quoth quoth-attester $(call packages,services/*-server)
ENCLAVES := $(call packages,services/*-server/*enclave)
TEST_ENCLAVES := quoth-hostile-enclave quoth-insecure-toy-enclave quoth-xor-rows-enclave
TEST_PROGRAMS := quoth-example quoth-insecure-toy-server
BENCH ?= $(basename $(notdir $(shell grep -l '^if __name__ == .__main__.:' bench/*.py)))
# Always the whole workspace: a single package has other features, and its dependencies would be compiled again.
WORKSPACE := --locked --release --workspace
# The tests of other people's vectors are ignored unless that folder exists, or its name is given.
WITH_VECTORS := $(if $(QUOTH_VECTORS)$(wildcard ../shared/vectors),--include-ignored)

.PHONY: help setup python go fresh-bin build build-rust build-go programs enclaves makers reproducible demo bench clean
.PHONY: check test test-programs compile-tests test-rust test-go test-libraries test-s3
.PHONY: lint lint-rust lint-go lint-python lint-scripts

help: ## Show this list
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' $(MAKEFILE_LIST)

include $(wildcard mk/*.mk)

setup: ## Install missing system packages, and Rust if need be
	@scripts/setup.sh

python: setup
	@scripts/setup.sh python

go: setup
	@scripts/setup.sh go

# Every target that writes into bin/ comes after this one.
fresh-bin:
	@scripts/fresh-bin.sh prepare

build: build-rust build-go ## Build every program into bin/

# Side by side, since each build has stretches that use one core.
build-rust: setup fresh-bin makers
	@$(MAKE) --no-print-directory --jobs=2 enclaves programs

programs: setup fresh-bin
	cargo build $(WORKSPACE) $(PROGRAMS:%=--bin %) --bin quoth-tamper-proxy
	install -D -t bin $(PROGRAMS:%=$(CARGO_TARGET_DIR)/release/%)
	install -D -t bin/support $(CARGO_TARGET_DIR)/release/quoth-tamper-proxy

makers: setup fresh-bin
	scripts/tpm-makers.py bin/tpm-makers.pem

build-go: go fresh-bin
	$(GO) build -o bin/quoth-log ./merkle-commit/server

enclaves: setup fresh-bin ## Build only the enclaves into bin/
	for enclave in $(ENCLAVES); do scripts/build-enclave.sh "$$enclave" || exit; done
	install --compare -D -t bin $(ENCLAVES:%=$(CARGO_TARGET_DIR)/enclave/%)

reproducible: setup ## Check that two clones of the last commit build the same enclaves
	@scripts/check-reproducible.sh

demo: build-rust ## Look up and intersect privately with real data, and see a tampered reply refused
	@scripts/demo.sh

# Incremental, so that an edit compiles little again.
check: export CARGO_PROFILE_RELEASE_INCREMENTAL := true
check: export CARGO_PROFILE_RELEASE_CODEGEN_UNITS := 256
check: python go node ## After an edit: run the lints, and the tests that need no deployment
	@$(MAKE) --no-print-directory --jobs=2 --output-sync $(addprefix --old-file=,setup $^) \
		WASM_SMALL= test-libraries lint test-go

test: test-rust test-go ## Run every test but those of S3, faults, the operator, the cluster and the sealed image

test-programs: build python ## Build all that the end-to-end tests run
	@scripts/setup.sh tests
	for enclave in $(TEST_ENCLAVES); do scripts/build-enclave.sh "$$enclave" || exit; done
	cargo build $(WORKSPACE) $(TEST_PROGRAMS:%=--bin %)
	install -D -t bin/support $(TEST_ENCLAVES:%=$(CARGO_TARGET_DIR)/enclave/%) $(TEST_PROGRAMS:%=$(CARGO_TARGET_DIR)/release/%)
	$(GO) build -o bin/support/ tool ./merkle-commit/tests/tessera-client

compile-tests: setup
	cargo test $(WORKSPACE) --no-run

test-rust: test-programs
	cargo test $(WORKSPACE) -- $(WITH_VECTORS) --skip sealed::boots:: --skip faults::

test-go: go
	$(GO) test ./...

test-libraries: go
	cargo test $(WORKSPACE) --exclude quoth-e2e --quiet --lib --test '*' -- $(WITH_VECTORS)

test-s3: build-rust ## Test against a real S3 server; needs micromamba
	@scripts/setup.sh seaweedfs
	@scripts/test-s3.sh

lint: lint-rust lint-go lint-python lint-scripts ## Check formatting, lints and types

lint-rust: setup
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --features quoth-fuzz/libfuzzer -- -D warnings

lint-go: go
	@scripts/setup.sh golangci-lint
	$(GO) mod tidy -diff
	$(GO_ENV) $(LINT_CACHE) .tools/golangci-lint/bin/golangci-lint run --allow-parallel-runners

lint-python: python
	.venv/bin/ruff format --check --quiet
	.venv/bin/ruff check --quiet
	.venv/bin/mypy

lint-scripts: setup
	shellcheck $(SCRIPTS)

bench: build python ## Run every benchmark, or one with BENCH=pir
	@failed=; for name in $(BENCH); do \
		echo "== $$name"; $(PYTHON) "bench/$$name.py" || failed="$$failed $$name"; \
	done; [ -z "$$failed" ] || { echo "failed:$$failed" >&2; exit 1; }

clean: ## Remove all that was built
	rm -rf bin .tools .venv $(CARGO_TARGET_DIR)
