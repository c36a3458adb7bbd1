# What the tests of packages, upgrades and faults take into their guests, and their host checks.
FIXTURES := $(BUILD)/fixtures
NEXT_VERSION := $(VERSION)+next
SITE_PREFIX := /opt/site/msrgate

$(BUILD)/guest/brief: LDFLAGS += -static
$(BUILD)/guest/brief: GUEST_LIBS :=

$(FIXTURES)/first.deb: $(DEB)
	install -D -m 644 $< $@

# The release to upgrade to: its BPF programs are compiled differently too.
$(FIXTURES)/next.deb: $(PACKAGED_FILES)
	CLANG='$(CLANG) -fno-unroll-loops -fno-strict-aliasing' \
		$(MAKE) deb VERSION=$(NEXT_VERSION) >/dev/null
	install -D -m 644 $(PACKAGES)/msrgate_$(NEXT_VERSION)_amd64.deb $@

$(FIXTURES)/next: $(FIXTURES)/next.deb
	dpkg-deb --fsys-tarfile $< | tar -xO ./usr/bin/msrgate | install /dev/stdin $@

$(FIXTURES)/first.rpm: $(RPM)
	install -D -m 644 $< $@

# The same build, packed again as a later release.
$(FIXTURES)/next.rpm: $(RPM)
	$(RPMBUILD) --noprep --define 'source_release 2' >/dev/null
	install -D -m 644 $(RPM_WORK)/RPMS/x86_64/msrgate-$(VERSION)-2.x86_64.rpm $@

$(FIXTURES)/site/installed: $(PACKAGED_FILES) tests/host/install-from-clone
	rm -rf $(@D)
	$(FRESH) tests/host/install-from-clone $(abspath $(@D)) $(SITE_PREFIX)
	touch $@

full-guest-inputs: $(addprefix $(FIXTURES)/,first.deb next.deb next first.rpm next.rpm site/installed)

HOST_TESTS += test-interface
FULL_IDLE_TESTS += test-packages
.PHONY: test-interface test-packages
test-interface: all
	PATH='$(abspath $(BUILD))/bin':"$$PATH" tests/host/interface.sh

test-packages: $(DEB) $(RPM)
	DEB=$(DEB) RPM=$(RPM) tests/host/packages.sh
