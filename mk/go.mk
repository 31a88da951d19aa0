# The Go SDK, which is a module of its own.

GO_SDK := client-sdk/go
GO_SDK_CORE := $(GO_SDK)/internal/core/quoth.wasm
WASI := --locked --release --package quoth-wasi --lib --target wasm32-wasip1
# Every Go process compiles the module as it starts, so it is linked whole and carries no names.
WASI_SMALL := $(addprefix --config profile.release.,lto=true strip=true)

.PHONY: go-sdk go-module lint-go-sdk bench-go

test-programs: go-sdk
lint: lint-go-sdk
bench: bench-go

go-sdk: go fresh-bin ## Make client-sdk/go importable where it lies
	@scripts/setup.sh wasm wasm32-wasip1
	cargo build $(WASI) $(WASI_SMALL)
	install --compare -m 644 $(CARGO_TARGET_DIR)/wasm32-wasip1/release/quoth_wasi.wasm $(GO_SDK_CORE)

go-module: go-sdk ## Build the Go SDK's module into dist/
	@scripts/build-go-module.sh $(RELEASE)

# lint-go installs the linter. The embedded file must exist, but any build of it will do.
lint-go-sdk: lint-go $(if $(wildcard $(GO_SDK_CORE)),,go-sdk)
	@scripts/setup.sh wasm wasm32-wasip1
	cargo clippy $(WASI) -- -D warnings
	$(GO) -C $(GO_SDK) mod tidy -diff
	cd $(GO_SDK) && $(GO_ENV) $(LINT_CACHE) $(CURDIR)/.tools/golangci-lint/bin/golangci-lint run --allow-parallel-runners

bench-go: go-sdk
	$(GO) -C $(GO_SDK) build -o $(CURDIR)/bin/support/bench_go ./internal/bench
