# Installation and the release's files.

PREFIX ?= $(HOME)/.local
RELEASE := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
ARCHIVE := quoth-$(RELEASE)-linux-$(shell uname -m)

.PHONY: install uninstall archive wheel dist test-dist test-install

install: build web ## Install every program and the completions under PREFIX, by default ~/.local
	scripts/install.sh $(DESTDIR_AND_PREFIX)

uninstall: ## Remove them from PREFIX
	scripts/install.sh $(DESTDIR_AND_PREFIX) --remove

# Some shells leave the tilde of PREFIX=~/folder as it is.
DESTDIR_AND_PREFIX = "$(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))"

archive: build web
	scripts/install.sh dist/$(ARCHIVE)
	tar --create --gzip --file dist/$(ARCHIVE).tar.gz --directory dist --remove-files \
		--sort=name --owner=0 --group=0 --numeric-owner $(ARCHIVE)

wheel: python-sdk python ## Build the Python SDK's wheel into dist/
	@scripts/build-wheel.sh

dist: archive wheel npm-package go-module jar chart ## Build the release archive, the SDKs' packages and the chart into dist/
	cd dist && sha256sum quoth*-$(RELEASE)[-.]* >SHA256SUMS

# Users compile the SDKs alone, without the features that the rest of the workspace turns on.
test-dist: dist ## Make a verified lookup with each of those, outside the checkout
	cargo check --locked --package quoth-python
	@scripts/test-packages.sh archive curl wheel npm go jar

test-install: build python ## The same for installs from the last commit's git URL, which compile afresh
	@scripts/test-packages.sh clone pip cargo
