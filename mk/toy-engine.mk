# The toy lookup engine, with which a test shows what adding an engine takes.

.PHONY: toy-engine

test: toy-engine

toy-engine: build-rust
	scripts/build-enclave.sh quoth-insecure-toy-enclave
	install -D -t bin/support $(CARGO_TARGET_DIR)/enclave/quoth-insecure-toy-enclave $(CARGO_TARGET_DIR)/release/quoth-insecure-toy-server
