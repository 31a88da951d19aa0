# The sealed image, and its test in an emulated machine.

APPLIANCE := dist/quoth-appliance.efi
SEALED_ATTESTER := $(CARGO_TARGET_DIR)/enclave/quoth-sealed-attester
# Add the last release's to let its servers use the image too.
SEALED_ENCLAVES ?= $(ENCLAVES:%=bin/%)
SCRIPTS += $(wildcard appliance/*.sh e2e/sealed/*.sh)

.PHONY: appliance reproducible-appliance qemu test-sealed trusted-code

appliance: enclaves ## Build the sealed image into dist/; needs Debian 12 on x86-64
	@scripts/setup.sh appliance
	LINKAGE=-crt-static scripts/build-enclave.sh quoth-attester . --bin quoth-sealed-attester
	install -D -t bin/support $(SEALED_ATTESTER)
	appliance/build.sh $(APPLIANCE) bin/support/quoth-sealed-attester $(SEALED_ENCLAVES)

reproducible-appliance: setup ## Check that two clones of the last commit build the same image
	@scripts/check-reproducible.sh appliance

qemu:
	@scripts/setup.sh qemu

test-sealed: test-programs appliance qemu ## Boot the sealed image, and what might be booted in its place, in QEMU
	cargo test $(WORKSPACE) --test e2e sealed::boots::

trusted-code: appliance ## Count the lines that each level trusts
	@scripts/setup.sh cloc
	@scripts/count-trusted-code.sh
