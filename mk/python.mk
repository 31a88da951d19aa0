# The Python SDK.

PYTHON_SDK := client-sdk/python
SCRIPTS += examples/publish.sh

.PHONY: python-sdk test-sdks

build: python-sdk
test: test-sdks
bench: export PYTHONPATH := $(CURDIR)/$(PYTHON_SDK)

# From the workspace's build, since maturin would compile the dependencies again with fewer features.
python-sdk: setup fresh-bin ## Make client-sdk/python importable where it lies
	cargo build $(WORKSPACE) --lib
	install $(CARGO_TARGET_DIR)/release/libquoth_python.so $(PYTHON_SDK)/quoth/_native.abi3.so

test-sdks: test-programs ## Test the proxy and the SDKs for Python, Go and the JVM, or some with ONLY=proxy
	$(GO_ENV) $(PYTHON) -m pytest --quiet client-sdk -k "$(ONLY)"
