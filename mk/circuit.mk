# Circuits, and the enclave kit's examples.

COMPARE := examples/compare
TIMERS := circuit_stages against_native

.PHONY: examples lint-compare circuit-timers

lint: lint-compare
bench: circuit-timers

circuit-timers: setup fresh-bin
	cargo build $(WORKSPACE) $(TIMERS:%=--example %)
	install -D -t bin/support $(TIMERS:%=$(CARGO_TARGET_DIR)/release/examples/%)

# Clippy would have to compile `tfhe`, so the example is built with warnings shown and no more.
lint-compare: setup
	cargo fmt --manifest-path $(COMPARE)/Cargo.toml --check

examples: build-rust ## Run the circuits and the TFHE comparison against `quoth dev`, and check their answers
	@scripts/examples.sh
