# The TypeScript SDK and the web page.

JS := client-sdk/js
JS_TOOLS := $(JS)/node_modules/.bin
WASM := --locked --release --package quoth-wasm --lib --target wasm32-unknown-unknown
# Browsers download the module, so it is linked whole, and the code that does no arithmetic is kept short.
WASM_SMALL := $(addprefix --config profile.release.,lto=true \
	$(patsubst %,package.%.opt-level=\"s\",quoth-client-core quoth-wasm))
JS_SOURCES := $(addprefix $(JS)/,src page test bench build.js eslint.config.js) examples/js

.PHONY: node chromium wasm web npm-package lint-web test-web bench-client

build: web
lint: lint-web
test-programs: npm-package
test: test-web
bench: chromium bench-client

node: setup
	@scripts/setup.sh node

chromium:
	@scripts/setup.sh chromium

wasm: setup
	@scripts/setup.sh wasm wasm32-unknown-unknown
	cargo build $(WASM) $(WASM_SMALL)
	CARGO_PROFILE_DEV_DEBUG=false cargo run --locked --package quoth-wasm --features glue -- \
		$(CARGO_TARGET_DIR)/wasm32-unknown-unknown/release/quoth_wasm.wasm $(JS)/build/wasm

web: node wasm fresh-bin ## Build the TypeScript SDK, and the web page into bin/web
	cd $(JS) && node build.js
	rm -rf bin/web && install -D -m 644 -t bin/web $(JS)/build/web/*

npm-package: web ## Build the TypeScript SDK's package into dist/
	$(JS_TOOLS)/tsc --project $(JS)/tsconfig.types.json
	mkdir -p dist && npm pack --silent --pack-destination dist ./$(JS)

lint-web: node wasm
	cargo clippy $(WASM) -- -D warnings
	$(JS_TOOLS)/prettier --config $(JS)/package.json --log-level warn --check $(JS_SOURCES)
	$(JS_TOOLS)/tsc --project $(JS)
	$(JS_TOOLS)/eslint --config $(JS)/eslint.config.js $(JS_SOURCES)

test-web: test-programs chromium ## Test the TypeScript SDK, the OpenAPI document and the page
	node --test --test-reporter=spec $(JS)/build/test/*.test.js

bench-client: setup fresh-bin
	cargo build $(WORKSPACE) --example bench_client
	install -D -t bin/support $(CARGO_TARGET_DIR)/release/examples/bench_client
