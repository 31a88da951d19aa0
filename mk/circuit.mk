# Circuits, and the enclave kit's examples.

COMPARE := examples/compare

.PHONY: examples lint-compare circuit-stages

lint: lint-compare
bench: circuit-stages

circuit-stages: setup fresh-bin
	cargo build $(WORKSPACE) --example circuit_stages
	install -D -t bin/support $(CARGO_TARGET_DIR)/release/examples/circuit_stages

# Clippy would have to compile `tfhe`, so the example is built with warnings shown and no more.
lint-compare: setup
	cargo fmt --manifest-path $(COMPARE)/Cargo.toml --check

examples: build-rust ## Run the scoring and the TFHE comparison against `quoth dev`, and check their answers
	@scripts/examples.sh
