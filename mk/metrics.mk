# The test of `msrgate metrics`, with Debian's promtool and node_exporter.
PROMETHEUS := $(BUILD)/prometheus

$(PROMETHEUS)/unpacked:
	mkdir -p $(@D)
	tests/rig/unpack $(@D) prometheus prometheus-node-exporter
	touch $@

full-guest-inputs: $(PROMETHEUS)/unpacked

FULL_HOST_TESTS += test-metrics
.PHONY: test-metrics
test-metrics: guest-programs $(PROMETHEUS)/unpacked
	BUILD=$(abspath $(BUILD)) PROMETHEUS=$(abspath $(PROMETHEUS))/usr/bin tests/host/metrics.sh
