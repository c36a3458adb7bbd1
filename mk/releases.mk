# Builds the releases that tests/releases lists, each into $(RELEASES_FOLDER)/COMMIT.
RELEASES_FOLDER := $(BUILD)/fixtures/releases
RELEASES := $(shell grep -o '^[0-9a-f]\+' tests/releases 2>/dev/null)

# The old Makefile gets none of this one's variables, so that it builds what was released.
$(RELEASES_FOLDER)/%/bin/msrgate:
	@git cat-file -e $* || { echo "test_upgrade needs the history: git fetch --unshallow" >&2; false; }
	set -e; source=$$(mktemp -d); trap 'rm -rf "$$source"' EXIT; \
	git archive $* | tar -x -C "$$source"; \
	env -i PATH="$$PATH" make --silent -C "$$source" install PREFIX=/release DESTDIR="$$source"; \
	rm -rf $(RELEASES_FOLDER)/$*; mkdir -p $(RELEASES_FOLDER); \
	mv "$$source/release" $(RELEASES_FOLDER)/$*

.PHONY: releases
releases: $(RELEASES:%=$(RELEASES_FOLDER)/%/bin/msrgate)
full-guest-inputs: releases
