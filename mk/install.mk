# `make install` writes under $(DESTDIR)$(PREFIX) alone, unless UNITDIR or UDEVDIR lie elsewhere.
UNITDIR ?= $(PREFIX)/lib/systemd/system
UDEVDIR ?= $(PREFIX)/lib/udev/rules.d
DOCDIR ?= $(PREFIX)/share/doc/msrgate

UNITS := $(patsubst packaging/systemd/%.in,%,$(wildcard packaging/systemd/*.in))
MAN_PAGES := $(patsubst docs/man/%.scd,%,$(wildcard docs/man/*.scd))
man_path = $(PREFIX)/share/man/man$(subst .,,$(suffix $1))/$1

all: $(MAN_PAGES:%=$(BUILD)/man/%)

$(BUILD)/man/%: docs/man/%.scd
	@mkdir -p $(@D)
	scdoc <$< >$@

# $(call put,MODE,FOLDER,FILES)
put = install -D -m $1 -t '$(DESTDIR)$2' $3

.PHONY: install uninstall
install: all
	$(call put,755,$(PREFIX)/bin,$(MSRGATE))
	$(call put,644,$(PREFIX)/lib/msrgate,$(BUILD)/lib/msrgate/libmsrgate-run.so)
	$(call put,755,$(PREFIX)/lib/msrgate,packaging/package-hook packaging/systemd/stop-hook)
	$(call put,755,$(PREFIX)/lib/msrgate/slurm,packaging/slurm/prolog packaging/slurm/epilog)
	$(call put,644,$(PREFIX)/lib/msrgate/slurm,packaging/slurm/spank_msrgate.c)
	$(call put,644,$(UDEVDIR),packaging/udev/70-msrgate.rules)
	install -D -m 644 packaging/systemd/tmpfiles.conf '$(DESTDIR)$(PREFIX)/lib/tmpfiles.d/msrgate.conf'
	$(call put,644,$(PREFIX)/share/bash-completion/completions,packaging/completion/msrgate)
	$(call put,644,$(DOCDIR),README.md CONTRIBUTING.md SECURITY.md)
	$(call put,644,$(DOCDIR)/docs,docs/*.md)
	$(call put,644,$(DOCDIR)/policy,policy/README.md policy/*.yaml)
	$(call put,644,$(DOCDIR)/examples,policy/examples/* packaging/slurm/slurm-profiles)
	$(call put,644,$(DOCDIR)/examples,packaging/prometheus/alerts.yaml)
	$(call put,644,$(DOCDIR)/examples/fleet,packaging/fleet/rollout.yaml)
	$(call put,644,$(DOCDIR)/examples/fleet/policy,packaging/fleet/policy/policy.yaml)
	$(call put,644,$(DOCDIR)/examples/fleet/policy/policy.d,packaging/fleet/policy/policy.d/*)
	$(foreach page,$(MAN_PAGES),\
		install -D -m 644 $(BUILD)/man/$(page) '$(DESTDIR)$(call man_path,$(page))' &&) :
	$(foreach unit,$(UNITS),sed 's|@PREFIX@|$(PREFIX)|' packaging/systemd/$(unit).in |\
		install -D -m 644 /dev/stdin '$(DESTDIR)$(UNITDIR)/$(unit)' &&) :

uninstall:
	rm -f '$(DESTDIR)$(PREFIX)/bin/msrgate' '$(DESTDIR)$(UDEVDIR)/70-msrgate.rules' \
		'$(DESTDIR)$(PREFIX)/lib/tmpfiles.d/msrgate.conf' \
		'$(DESTDIR)$(PREFIX)/share/bash-completion/completions/msrgate' \
		$(foreach page,$(MAN_PAGES),'$(DESTDIR)$(call man_path,$(page))') \
		$(foreach unit,$(UNITS),'$(DESTDIR)$(UNITDIR)/$(unit)')
	rm -rf '$(DESTDIR)$(PREFIX)/lib/msrgate' '$(DESTDIR)$(DOCDIR)'
