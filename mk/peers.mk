# The peers that `make bench` runs beside Quoth. Nothing else builds them.

BENCH_PROGRAMS := bench/programs
# Peers are built for this very CPU, which Quoth is not.
INSTALL_PEER := RUSTFLAGS="-C target-cpu=native" cargo install --quiet --locked --root .tools/peers \
	--target-dir $(CARGO_TARGET_DIR)/peers

.PHONY: peers apsi-peer lint-peers

bench: peers apsi-peer
lint: lint-peers

peers: setup fresh-bin
	$(INSTALL_PEER) fhe --version =0.1.1 --example sealpir
	$(INSTALL_PEER) --path $(BENCH_PROGRAMS)
	cargo build $(WORKSPACE) --example bench_stateless
	install -D -t bin/support $(CARGO_TARGET_DIR)/release/examples/bench_stateless

apsi-peer: setup
	@scripts/setup.sh apsi

lint-peers: setup
	cargo fmt --manifest-path $(BENCH_PROGRAMS)/Cargo.toml --check
