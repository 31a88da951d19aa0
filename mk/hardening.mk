# Faults, fuzzing, and the checks on what Quoth promises and depends on.

# Loopback is all the network that the tests have, and their mounts end with them.
ISOLATED := unshare --map-root-user --net --mount sh -c 'PATH=$$PATH:/usr/sbin ip link set lo up && exec "$$@"' -
# Tessera brings in the one exception, whose MPL-2.0 covers its own files only.
GO_LICENCES := --allowed_licenses Apache-2.0,BSD-2-Clause,BSD-3-Clause,ISC,MIT --ignore github.com/hashicorp/golang-lru

.PHONY: test-faults fuzz mutate timing lint-promises

test-faults: test-programs compile-tests ## Kill, stall and overload each part, on loopback. ENGINE=apsi or stateless recovers that one
	@scripts/setup.sh faults
	$(ENGINE:%=QUOTH_FAULTS_ENGINE=%) $(ISOLATED) timeout 15m \
		cargo test --frozen --release --workspace --test e2e faults::$(if $(ENGINE),recovery) -- --test-threads 1 --nocapture

fuzz: go ## Fuzz every parser for ten minutes, or some with FUZZ="seal tiles" FUZZ_SECONDS=60
	@scripts/fuzz.sh $(FUZZ)

mutate: test-programs ## Turn off each of the client's checks in a scratch copy, and see a test fail
	$(PYTHON) e2e/mutation/run.py $(CHECKS)

timing: setup ## Look for secrets in the time that operations take; needs an idle machine. ONLY=WORD runs some
	cargo run --locked --release --example timing -- $(ONLY)

lint: lint-promises
lint-promises: go python
	@scripts/setup.sh audit
	.tools/buf/bin/buf breaking proto --against e2e/tests/fixtures/v1-api
	.tools/cargo-deny/bin/cargo-deny --locked --all-features --log-level error check licenses sources
	$(GO_ENV) GOROOT=$$(go env GOROOT) .tools/go-licenses/bin/go-licenses check $(GO_LICENCES) --stderrthreshold ERROR --logtostderr=false ./...
	$(PYTHON) e2e/mutation/run.py --list >/dev/null
