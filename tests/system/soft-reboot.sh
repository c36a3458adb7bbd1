#!/bin/bash
# What systemd does to /run: cleaning by age, and a soft reboot, which needs Debian 13's systemd.
# shellcheck source=tests/system/lib.sh
. "$(dirname "$0")/lib.sh"

# A service that outlives the soft reboot. Ten times a second it notes whether alice's descriptor
# could read a register that the policy omits.
start_survivor() {
    cat >/usr/local/bin/survivor <<'END'
#!/bin/bash
exec 3</dev/cpu/0/msr
while sleep 0.1; do
    if dd bs=8 count=1 status=none of=/dev/null <&3; then echo leaked; else echo refused; fi
done >>/home/alice/reads 2>/dev/null
END
    chmod +x /usr/local/bin/survivor
    cat >/etc/systemd/system/survivor.service <<'END'
[Unit]
DefaultDependencies=no
SurviveFinalKillSignal=yes
IgnoreOnIsolate=yes
[Service]
User=alice
ExecStart=/usr/local/bin/survivor
END
    systemctl start survivor
    eventually test -s /home/alice/reads
}

assert_survivor_is_confined() {
    local lines
    lines=$(wc -l </home/alice/reads)
    eventually sh -c "[ \$(wc -l </home/alice/reads) -gt $lines ]"
    assert_equal "$(sort -u /home/alice/reads)" refused
}

assert_gate_serves() {
    expect 0 as alice rdmsr 0x10
    expect 127 as alice rdmsr 0
    assert_output 'Permission denied'
    expect 0 as alice msrgate access
    expect 0 msrgate status
    assert_output '^hooks +running'
}

start_gate() {
    install_units
    mkdir -p /etc/msrgate
    printf 'version: 1\ngrants: [{group: perf, registers: [{msr: 0x10}]}]\n' >/etc/msrgate/policy.yaml
    systemctl --quiet enable --now msrgate
}

test_cleaning_run_by_age_spares_the_gate() {
    # A view of /run that holds only the gate and one old file, so that systemd keeps its own.
    mkdir -p /tmp/root/run/msrgate
    touch /tmp/root/run/old
    cp -a /run/msrgate/live /run/msrgate/answers /tmp/root/run/msrgate
    echo 'e /run - - - 0' >/tmp/site.conf
    expect 0 systemd-tmpfiles --root /tmp/root --clean "$PWD/packaging/systemd/tmpfiles.conf" /tmp/site.conf
    assert_equal "$(cd /tmp/root/run && echo * msrgate/*)" 'msrgate msrgate/answers msrgate/live'
    expect 0 systemd-tmpfiles --create --remove --clean
    assert_gate_serves
    assert_survivor_is_confined
}

test_a_soft_reboot_frees_no_descriptor() {
    assert_equal "$(systemctl show --value -p SoftRebootsCount)" 1
    eventually systemctl --quiet is-active msrgate
    assert_gate_serves
    assert_survivor_is_confined
}

if [ "$RIG_BOOT" = 1 ]; then
    start_gate
    start_survivor
    run_tests test_cleaning_run_by_age_spares_the_gate
    reboot_guest soft-reboot
else
    run_tests test_a_soft_reboot_frees_no_descriptor
fi
