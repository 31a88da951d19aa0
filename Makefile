# Every target sets up what it needs. Run `make help` for the list.

CARGO_HOME ?= $(HOME)/.cargo
export PATH := $(CARGO_HOME)/bin:$(PATH)
CARGO_TARGET_DIR ?= target
PYTHON := .venv/bin/python
SCRIPTS := .ci/run $(wildcard scripts/*.sh)
# One for each folder services/X-server.
SCHEMES := $(patsubst services/%-server/,%,$(wildcard services/*-server/))
BENCH ?= $(basename $(notdir $(shell grep -l '^if __name__ == .__main__.:' bench/*.py)))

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
	$(foreach scheme,$(SCHEMES),$(call static,quoth-$(scheme)-enclave))
	install -D -t bin $(addprefix $(CARGO_TARGET_DIR)/release/,quoth quoth-attester $(SCHEMES:%=quoth-%-server)) \
		$(SCHEMES:%=$(CARGO_TARGET_DIR)/enclave/quoth-%-enclave)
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

bench: build python ## Run every benchmark, or one with BENCH=pir
	@failed=; for name in $(BENCH); do \
		echo "== $$name"; $(PYTHON) "bench/$$name.py" || failed="$$failed $$name"; \
	done; [ -z "$$failed" ] || { echo "failed:$$failed" >&2; exit 1; }

clean: ## Remove all that was built
	rm -rf bin .venv $(CARGO_TARGET_DIR)
