# Every target sets up what it needs. Run `make help` for the list.

CARGO_HOME ?= $(HOME)/.cargo
export PATH := $(CARGO_HOME)/bin:$(PATH)
CARGO_TARGET_DIR ?= target
PYTHON := .venv/bin/python
SCRIPTS := .ci/run $(wildcard scripts/*.sh)

# An enclave is measured as one file, so it is linked statically. $(1) is its package.
define static
	cargo rustc --locked --profile enclave --package $(1) -- -C target-feature=+crt-static
endef

.PHONY: help setup python build demo test lint bench clean

help: ## Show this list
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile

setup: ## Install missing system packages, and Rust if need be
	@scripts/setup.sh

python: setup
	@scripts/setup.sh python

build: setup ## Build every program into bin/
	cargo build --locked --release --workspace
	$(call static,quoth-pir-enclave)
	install -D -t bin $(addprefix $(CARGO_TARGET_DIR)/release/,quoth quoth-attester quoth-pir-server) \
		$(CARGO_TARGET_DIR)/enclave/quoth-pir-enclave
	install -D -t bin/support $(CARGO_TARGET_DIR)/release/quoth-tamper-proxy

demo: build ## Publish a real file, look a key up privately, and see a tampered reply refused
	@scripts/demo.sh

test: build python ## Run every test
	$(call static,quoth-hostile-enclave)
	install -D -t bin/support $(CARGO_TARGET_DIR)/enclave/quoth-hostile-enclave
	cargo test --locked --release --workspace

lint: python ## Check formatting, lints and types
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	.venv/bin/ruff format --check --quiet
	.venv/bin/ruff check --quiet
	.venv/bin/mypy
	shellcheck $(SCRIPTS)

bench: build python ## Measure a lookup against real SEAL
	$(PYTHON) bench/pir.py

clean: ## Remove all that was built
	rm -rf bin .venv $(CARGO_TARGET_DIR)
