# Installing and packaging.
PREFIX ?= /usr/local
TOOLS := $(basename $(notdir $(wildcard src/bin/*.rs)))
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
into = $(DESTDIR)$(PREFIX)
DIST := $(OUT)/dist
tarball := billhook-$(VERSION)-$(shell uname -m)-linux

.PHONY: install dist check-install

install: build
	install -Ds -t "$(into)/bin" $(addprefix $(BIN)/,$(TOOLS))
	install -Dm644 -t "$(into)/share/man/man1" man/*.1
	install -Dm644 -t "$(into)/share/man/man7" man/*.7
	install -Dm644 -t "$(into)/share/doc/billhook" README.md CHANGELOG.md LICENSE-*
	install -Dm644 -t "$(into)/share/doc/billhook/docs" docs/*.*
	install -Dm644 -t "$(into)/share/doc/billhook/docs/images" docs/images/*
	install -D -t "$(into)/share/doc/billhook/recipes" recipes/*.sh recipes/crontab
	mkdir -p "$(into)"/share/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
	for tool in $(TOOLS); do \
	  BILLHOOK_COMPLETE=bash $(BIN)/$$tool >"$(into)/share/bash-completion/completions/$$tool"; \
	  BILLHOOK_COMPLETE=zsh $(BIN)/$$tool >"$(into)/share/zsh/site-functions/_$$tool"; \
	  BILLHOOK_COMPLETE=fish $(BIN)/$$tool >"$(into)/share/fish/vendor_completions.d/$$tool.fish"; \
	done

# Both run without AVX2, and need a C library no older than that of the machine that makes them.
dist: export CARGO_BUILD_RUSTFLAGS :=
dist:
	rm -rf $(DIST) && mkdir -p $(DIST)/deb/DEBIAN
	$(MAKE) install DESTDIR= PREFIX=$(DIST)/$(tarball)
	tar -C $(DIST) --owner=0 --group=0 -czf $(DIST)/$(tarball).tar.gz $(tarball)
	mv $(DIST)/$(tarball) $(DIST)/deb/usr
	mv $(DIST)/deb/usr/share/zsh/{site-functions,vendor-completions}
	printf '%s\n' 'Package: billhook' 'Version: $(VERSION)' "Architecture: $$(dpkg --print-architecture)" \
	  'Maintainer: The billhook project' 'Section: science' 'Priority: optional' \
	  "Depends: libc6 (>= $$(getconf GNU_LIBC_VERSION | cut -d ' ' -f 2)), libgcc-s1" \
	  'Description: small Unix tools for robots that handle wood' >$(DIST)/deb/DEBIAN/control
	dpkg-deb --root-owner-group -Zgzip --build $(DIST)/deb $(DIST)
	rm -r $(DIST)/deb

# `git` builds everything again, from the last commit.
WAYS ?= tarball deb git
check-install: dist
	DIST=$(abspath $(DIST)) tests/outside/installed.sh $(WAYS)
