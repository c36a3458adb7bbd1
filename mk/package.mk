# Both packages are built from a fresh copy of the source, and land in $(BUILD)/packages.
PACKAGES := $(BUILD)/packages
DEB := $(PACKAGES)/msrgate_$(VERSION)_amd64.deb
RPM := $(PACKAGES)/msrgate-$(VERSION)-1.x86_64.rpm
PACKAGED := Makefile README.md CONTRIBUTING.md SECURITY.md COPYING bpf docs loader mk packaging policy tests
PACKAGED_FILES := $(shell find $(wildcard $(PACKAGED)) -type f)
# The inner make takes nothing from this one.
FRESH := env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u PREFIX -u DESTDIR

.PHONY: deb rpm
deb: $(DEB)
rpm: $(RPM)

$(DEB): WORK := $(BUILD)/deb/$(VERSION)
$(DEB): $(PACKAGED_FILES)
	rm -rf $(WORK)
	mkdir -p $(WORK)/msrgate $(@D)
	cp -r $(PACKAGED) packaging/debian $(WORK)/msrgate
	sed -i '1s/@VERSION@/$(VERSION)/' $(WORK)/msrgate/debian/changelog
	cd $(WORK)/msrgate && $(FRESH) dpkg-buildpackage --build=binary --no-sign --no-pre-clean
	cp $(WORK)/$(@F) $@

# --nodeps: on a Debian host rpm knows of no installed package.
RPM_WORK := $(abspath $(BUILD)/rpm)
RPMBUILD := $(FRESH) rpmbuild -bb --quiet --nodeps --noclean --define '_topdir $(RPM_WORK)' \
	--define 'source_version $(VERSION)' packaging/rpm/msrgate.spec

$(RPM): WORK := $(RPM_WORK)
$(RPM): $(PACKAGED_FILES)
	rm -rf $(WORK)
	mkdir -p $(WORK)/SOURCES $(@D)
	tar -czf $(WORK)/SOURCES/msrgate-$(VERSION).tar.gz --transform 's,^,msrgate-$(VERSION)/,' \
		$(PACKAGED)
	$(RPMBUILD)
	cp $(WORK)/RPMS/x86_64/$(@F) $@
