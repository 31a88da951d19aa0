# The Python SDK.

PYTHON_SDK := client-sdk/python
SCRIPTS += examples/publish.sh

.PHONY: python-sdk test-python

build: python-sdk
test: test-python
bench: export PYTHONPATH := $(CURDIR)/$(PYTHON_SDK)

# From the workspace's build, since maturin would compile the dependencies again with fewer features.
python-sdk: setup fresh-bin ## Make client-sdk/python importable where it lies
	cargo build $(WORKSPACE) --lib
	install $(CARGO_TARGET_DIR)/release/libquoth_python.so $(PYTHON_SDK)/quoth/_native.abi3.so

test-python: test-programs ## Test the Python SDK, and the Rust and Python examples
	$(PYTHON) -m pytest --quiet $(PYTHON_SDK)
