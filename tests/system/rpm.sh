#!/bin/bash
# The life of the rpm, under Debian's rpm and systemd. --nodeps: rpm knows of no installed package.
# shellcheck source=tests/system/lib.sh
. "$(dirname "$0")/lib.sh"

policy=/etc/msrgate/policy.yaml

package() {
    expect 0 rpm --force-debian --nodeps "$@"
}

assert_root_only() {
    assert_equal "$(getfacl -cp /dev/cpu/[01]/msr | sort -u | xargs)" 'group::--- other::--- user::rw-'
    expect 127 as alice rdmsr 0x10
    assert_output 'Permission denied'
}

assert_member_is_served() {
    expect 0 as alice msrgate run -- wrmsr -p 0 0x20e "$1"
    expect 127 as alice wrmsr -p 0 0x20e 1
    assert_output 'Permission denied'
    assert_equal "0x$(rdmsr -p 0 0x20e)" "$1"
}

test_installing_the_rpm_grants_nothing() {
    rm -rf /etc/msrgate
    package -i /opt/first.rpm
    expect 0 systemctl is-enabled msrgate
    expect 0 systemctl start msrgate
    modprobe msr
    assert_root_only
    printf 'version: 1\ngrants: [{group: perf, registers: [%s]}]\n' \
        '{msr: 0x10}, {msr: 0x20e, write: 0xff000, unsafe: true}' >$policy
    expect 0 systemctl start msrgate
    assert_member_is_served 0x1000
}

programs_in_force() {
    readlink /run/msrgate/bpf/current/set
}

test_upgrading_the_rpm_keeps_jobs() {
    local before
    expect 0 msrgate load --cpu GenuineIntel-6-55
    expect 0 msrgate grant job --user carol --profile monitor --cpus 1
    before=$(programs_in_force)
    package -U /opt/next.rpm
    expect 0 rpm -q msrgate
    assert_output '^msrgate-.*-2\.x86_64$'
    [ "$(programs_in_force)" -gt "$before" ]
    assert_member_is_served 0x2000
    expect 0 as carol rdmsr -p 1 0x186
    expect 0 systemctl is-enabled msrgate
}

test_removing_the_rpm_unloads() {
    package -e msrgate
    assert_root_only
    expect 127 as carol rdmsr -p 1 0x186
    [ -e $policy ]
    assert_equal "$(find /run /usr/bin /usr/lib/{.,systemd/system} /etc/systemd/system/*/ -maxdepth 1 -name 'msrgate*' ! -name '*.lock')" ''
}

run_tests test_installing_the_rpm_grants_nothing test_upgrading_the_rpm_keeps_jobs test_removing_the_rpm_unloads
