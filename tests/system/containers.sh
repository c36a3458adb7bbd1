#!/bin/bash
# The recipes of docs/cgroups.md: a sandboxed service, and podman with the CDI file; then the tools
# that --read-cpus is for. Needs Debian 13's
# systemd, --model skylake-sp, and docs/ in /src/docs.
# shellcheck source=tests/system/lib.sh
. "$(dirname "$0")/lib.sh"

# block LANGUAGE NUMBER: that block of code of the page.
block() {
    awk -v start="\`\`\`$1" -v wanted="$2" '$0 == "```" { inside = 0 } inside
        $0 == start { inside = ++seen == wanted }' docs/cgroups.md
}

# Each line of its journal is one reading through a new descriptor, and one through an old one.
install_meter() {
    cat >/usr/local/bin/meter <<'END'
#!/usr/bin/perl
$| = 1;
sub reading { sysseek $_[0], $_[1], 0; sysread($_[0], my $raw, 8) ? "read" : "$!" }
sub device { open my $node, '<', '/dev/cpu/0/msr' or die "cannot open: $!\n"; $node }
my $kept = device();
print join(',', $$, reading($kept, 0x611), reading(device(), 0x611), reading($kept, 0x10)), "\n"
    while select(undef, undef, undef, 0.2), 1;
END
    chmod +x /usr/local/bin/meter
    { block ini 1 && echo StandardOutput=append:/var/log/%N; } |
        tee /etc/systemd/system/{meter,other,meter-x@}.service >/dev/null
}

# assert_meter_reads UNIT
assert_meter_reads() {
    local lines pid
    pid=$(systemctl show --value -p MainPID "$1")
    lines=$(grep -c "^$pid," "/var/log/$1" || true)
    eventually sh -c "[ \$(grep -c ^$pid, /var/log/$1) -gt $lines ]"
    assert_equal "$(cut -d , -f 2- "/var/log/$1" | sort -u)" 'read,read,Permission denied'
    expect 0 cat "/proc/$pid/status"
    assert_output '^Uid:\s6[1-5][0-9]{3}\s'
    assert_output '^CapBnd:\s0+$'
}

test_a_sandboxed_service_reads_energy_across_restarts() {
    useradd telegraf
    install_units
    install_meter
    { block yaml 1 && echo '  - {service: meter-x@.service, profiles: [energy]}'; } >/etc/msrgate/policy.yaml
    systemctl start meter other meter-x@1
    assert_meter_reads meter
    assert_meter_reads meter-x@1
    eventually grep -q 'cannot open: Permission denied' /var/log/other
    expect 0 msrgate log
    assert_output 'open, refused: it is granted only in another control group'
    systemctl restart meter
    assert_meter_reads meter
    systemctl restart msrgate
    assert_meter_reads meter
    systemctl stop meter meter-x@1
}

# It has glibc, and none of the other libraries that msrgate needs.
make_image() {
    local root=/opt/image
    mkdir -p $root/{bin,lib64,lib/x86_64-linux-gnu,etc,proc,sys,dev,run,tmp,usr/local/{bin,lib}}
    cp /bin/{dash,sleep,taskset} /usr/sbin/{rdmsr,wrmsr} /src/bin/loop $root/bin
    ln -s dash $root/bin/sh
    cp /lib/x86_64-linux-gnu/{libc.so.6,libm.so.6,libcmocka.so.0} $root/lib/x86_64-linux-gnu
    cp /lib64/ld-linux-x86-64.so.2 $root/lib64
    cp -r $root /home/alice/image
    chown -R alice: /home/alice/image
}

# What a granted container does. The unlisted 0x10 and the interrupt bit are refused, also to root.
INSIDE='taskset -c 1 msrgate stat --cpus 1 -e instructions,energy-pkg --json -- loop
    rdmsr 0x10; wrmsr 0x186 0x1100c0; rdmsr 0x186
    msrgate run -- wrmsr 0x186 0x1100c0; msrgate run --merge -- wrmsr 0x186 0x1100c0; rdmsr 0x186
    wrmsr 0x186 0; msrgate access; echo /run/msrgate/*'

# assert_counts_and_is_confined GRANT
assert_counts_and_is_confined() {
    local count joules
    read -r count joules < <(grep '^{' <<<"$output" | jq -r '[.events[0].count, .events[1].joules] | @tsv')
    ((count > 198000000 && count < 260000000)) || fail "counted $count instructions:"$'\n'"$output"
    [[ $joules =~ ^[0-9.]*[1-9] ]] || fail "measured $joules joules"
    assert_output '^rdmsr: pread: Permission denied'
    assert_output '^wrmsr: pwrite: Permission denied'
    assert_output '^msrgate: refused to write 0x1100c0 .*INT'
    assert_equal "$(grep -xE '[0-9a-f]+' <<<"$output" | xargs)" '0 100c0'
    assert_output "^As $1, on CPUs 0-1"
    assert_output '^/run/msrgate/answers /run/msrgate/live$'
}

PODMAN=(podman --storage-driver vfs run --rm --network none --log-driver none --env PATH=/bin:/usr/local/bin)

test_a_rootful_container_counts_and_its_neighbour_cannot() {
    make_image
    block yaml 2 >/etc/msrgate/policy.yaml
    expect 0 msrgate load
    eval "$(block sh 1)"
    expect 0 "${PODMAN[@]}" --device msrgate/msr=all --cgroup-parent metered.slice --rootfs /opt/image sh -c "$INSIDE"
    assert_counts_and_is_confined 'cgroup /metered.slice'
    expect 127 "${PODMAN[@]}" --device msrgate/msr=all --rootfs /opt/image rdmsr 0x611
    assert_output 'open: Permission denied'
    expect 2 "${PODMAN[@]}" --device msrgate/msr=cpu1 --cgroup-parent metered.slice --user 4711 \
        --rootfs /opt/image sh -c 'rdmsr -p 1 0x611 && echo read && rdmsr -p 0 0x611 || exit 2'
    assert_output '^read$'
}

rootless() {
    (cd /home/alice && as alice env XDG_RUNTIME_DIR=/run/user/1000 "${PODMAN[@]}" --device msrgate/msr=all "$@")
}

test_a_rootless_container_counts_and_its_neighbour_cannot() {
    echo alice:100000:65536 | tee -a /etc/subuid >>/etc/subgid
    echo 'alice:*:::::::' >>/etc/shadow
    loginctl enable-linger alice
    eventually test -S /run/user/1000/bus
    expect 0 rootless --cgroup-parent metered.slice --rootfs /home/alice/image sh -c "$INSIDE"
    assert_counts_and_is_confined 'user 1000 in cgroup /user.slice/.*/metered.slice'
    expect 127 rootless --rootfs /home/alice/image rdmsr 0x611
    assert_output 'open: Permission denied'
}

in_job() {
    systemd-run --quiet --wait --pipe --collect --unit job --uid alice "$@"
}

test_tools_read_energy_in_a_job_that_lacks_cpu_0() {
    local job=(job --user alice --cgroup /system.slice/job.service --cpus 1 --profile 'likwid,turbostat,energy')
    # shellcheck disable=SC2119 # it needs no option
    use_policy <<<'{version: 1, watchdog: pause}'
    expect 0 msrgate grant "${job[@]}" --read-cpus all
    expect 0 in_job --property AllowedCPUs=1 likwid-powermeter -M 0 -s 100ms
    assert_output 'Domain PKG'
    # turbostat moves itself to each CPU that it reads, which a cpuset would forbid.
    expect 0 in_job --property CPUAffinity=1 msrgate run -- turbostat --quiet --show PkgWatt sleep 0.1
    assert_output '^PkgWatt'
    expect 0 msrgate revoke job
}

mkdir -p /etc/msrgate
run_tests test_a_sandboxed_service_reads_energy_across_restarts \
    test_a_rootful_container_counts_and_its_neighbour_cannot \
    test_a_rootless_container_counts_and_its_neighbour_cannot \
    test_tools_read_energy_in_a_job_that_lacks_cpu_0
