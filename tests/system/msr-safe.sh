#!/bin/bash
# Clients of msr-safe on the gate, on the model skylake-sp. With the real module loaded, the first
# test runs on that in place of the gate; tests/fixtures/msr-safe-client.txt is what it prints there.
# shellcheck source=tests/system/lib.sh
. "$(dirname "$0")/lib.sh"

LIST=tests/fixtures/msr-safe-client.allowlist

plant_values() {
    local cpu msr
    modprobe msr
    for cpu in 0 1; do
        for msr in 2 3 4 5; do
            wrmsr -p $cpu 0x20$msr 0x5a5a5a5a5a5a${cpu}a0$msr
        done
    done
}

the_client_gets_what_the_module_gives() {
    local run=(msrgate run --)
    plant_values
    if [ -e /sys/module/msr_safe ]; then
        cat $LIST >/dev/cpu/msr_allowlist
        chmod 666 /dev/cpu/msr_* /dev/cpu/*/msr_safe
        run=()
    else
        # shellcheck disable=SC2119 # it needs no option
        use_policy < <(msrgate import --group perf $LIST)
    fi
    as alice "${run[@]}" msr-safe-client >/tmp/client.txt 2>/tmp/client.err
    diff -u tests/fixtures/msr-safe-client.txt /tmp/client.txt
}

the_live_list_imports_as_the_policy_in_force() {
    expect 0 as alice msrgate import --group perf /dev/cpu/msr_allowlist -o /tmp/again.yaml
    assert_output "this machine's model, GenuineIntel-6-55"
    expect 0 msrgate diff --policy /tmp/again.yaml
}

# collect ARGUMENTS_OF_RUN...: the last of them start collectd, which writes to files.
collect() {
    rm -rf /tmp/collectd
    install -d -o alice /tmp/collectd
    cat >/tmp/collectd.conf <<'END'
Hostname node1
BaseDir "/tmp/collectd"
Interval 1
LoadPlugin turbostat
LoadPlugin csv
<Plugin csv>
    DataDir "/tmp/collectd"
</Plugin>
END
    as alice msrgate run "$@" -C /tmp/collectd.conf -P /tmp/collectd/pid
}

has_three_readings() {
    [ "$(cat /tmp/collectd/node1/turbostat-pkg00/power-pkg-* 2>/dev/null | wc -l)" -gt 3 ]
}

collectd_reports_power_once_it_believes_in_rawio() {
    # shellcheck disable=SC2119 # it needs no option
    use_policy <<<'{version: 1, grants: [{group: perf, profiles: [turbostat, energy]}]}'
    expect 1 collect -- collectd -T
    assert_output CAP_SYS_RAWIO
    expect 0 collect --pretend rawio -- collectd
    eventually has_three_readings
    kill "$(</tmp/collectd/pid)"
    eventually test ! -e /tmp/collectd/pid
    output=$(cut -d, -f2 /tmp/collectd/node1/turbostat-pkg00/power-pkg-* | tail -n 3 | sort -n | sed -n 2p)
    assert_near watts "$output" 100 5
}

run_tests the_client_gets_what_the_module_gives the_live_list_imports_as_the_policy_in_force \
    collectd_reports_power_once_it_believes_in_rawio
