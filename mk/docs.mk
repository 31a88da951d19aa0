# The API references, and the check of the manual's links.

API_DOCS := dist/docs

SCRIPTS += e2e/machine/run.sh

.PHONY: docs docs-rust docs-python docs-typescript lint-docs

docs: docs-rust docs-python docs-typescript ## Generate the API references into dist/docs
	install -D -m 644 -t $(API_DOCS) proto/*openapi.yaml

docs-rust: setup
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --lib --workspace --features quoth-fuzz/libfuzzer
	rm -rf $(API_DOCS)/rust && mkdir -p $(API_DOCS)
	cp -r $(CARGO_TARGET_DIR)/doc $(API_DOCS)/rust

docs-python: python python-sdk
	PYTHONPATH=$(PYTHON_SDK) .venv/bin/pdoc --template-directory $(PYTHON_SDK)/pdoc \
		--output-directory $(API_DOCS)/python quoth

docs-typescript: node wasm
	$(JS_TOOLS)/typedoc --tsconfig $(JS)/tsconfig.json --out $(API_DOCS)/typescript --disableSources $(JS)/src/node.ts

lint: lint-docs
lint-docs: python
	git ls-files '*.md' | .venv/bin/lychee --offline --include-fragments --no-progress --files-from -
