#!/bin/bash
# What `msrgate metrics` prints in a guest, as Debian's promtool and node_exporter read it.
# $PROMETHEUS names the folder that holds those two.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=tests/system/lib.sh
RIG_BOOT=host . tests/system/lib.sh
PATH=$PROMETHEUS:$PATH

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Each state of the guest becomes a file of that name.
tests/rig/guest --append rcupdate.rcu_expedited=1 -- bash tests/system/metrics-samples </dev/null |
    tee "$work/log" | awk -v folder="$work" '/^== / { file = folder "/" $2; next } file { print >file }'
[ -e "$work/end" ] || fail "$(cat "$work/log")"

assert_sample() {
    grep -qxF -- "$1" <<<"$output" || fail "no line '$1' in:"$'\n'"$output"
}

digest_of() {
    grep -oE 'digest="[0-9a-f]{16}"' "$work/$1"
}

test_promtool_accepts_every_state() {
    for state in unloaded busy respelt changed closed; do
        expect 0 promtool check metrics <"$work/$state"
        assert_equal "$output" ''
    done
}

test_the_samples_say_what_happened() {
    assert_equal "$(grep -v '^#' "$work/unloaded")" 'msrgate_loaded 0'
    output=$(<"$work/closed")
    assert_sample 'msrgate_loaded 0'
    output=$(<"$work/busy")
    assert_sample 'msrgate_loaded 1'
    assert_sample 'msrgate_hooks_failed 0'
    assert_sample 'msrgate_accesses_total{operation="read",outcome="allowed"} 3'
    assert_sample 'msrgate_accesses_total{operation="read",outcome="refused"} 1'
    assert_sample 'msrgate_accesses_total{operation="write",outcome="allowed"} 1'
    assert_sample 'msrgate_accesses_total{operation="write",outcome="refused"} 2'
    assert_sample 'msrgate_lockouts 1'
    assert_sample 'msrgate_monitor_firings_total{monitor="trap",action="lockout"} 1'
    assert_sample 'msrgate_grants{kind="policy"} 2'
    assert_sample 'msrgate_grants{kind="job"} 1'
    assert_sample 'msrgate_owned_counters 1'
    assert_sample 'msrgate_table_entries{table="users"} 4'
    assert_sample 'msrgate_table_capacity{table="users"} 4096'
    assert_sample 'msrgate_policy_files_differ 0'
    refute_output 'alice|bob|carol'
    output=$(<"$work/changed")
    assert_sample 'msrgate_policy_files_differ 1'
}

test_the_digest_goes_by_meaning() {
    assert_equal "$(digest_of respelt)" "$(digest_of busy)"
    [ "$(digest_of changed)" != "$(digest_of busy)" ]
}

scrape() {
    local address
    address=$(grep -oE '127\.0\.0\.1:[1-9][0-9]*' "$work/exporter.log") &&
        busybox wget -Y off -q -O "$work/scraped" "http://${address%%$'\n'*}/metrics"
}

test_node_exporter_serves_the_file() {
    mkdir "$work/textfiles"
    cp "$work/respelt" "$work/textfiles/msrgate.prom"
    prometheus-node-exporter --web.listen-address 127.0.0.1:0 --collector.disable-defaults \
        --collector.textfile --collector.textfile.directory "$work/textfiles" 2>"$work/exporter.log" &
    # shellcheck disable=SC2064 # this very process
    trap "kill $!" EXIT
    eventually scrape
    output=$(<"$work/scraped")
    assert_sample 'node_textfile_scrape_error 0'
    assert_sample 'msrgate_lockouts 1'
    assert_output '^node_textfile_mtime_seconds\{file=".*msrgate.prom"\}'
    assert_output '^msrgate_policy_info\{.*source="/etc/msrgate/a\\"b\\\\c\\\\x0a\\\\xff\}.yaml"'
}

test_the_example_alerts_fire() {
    local name
    expect 0 promtool test rules tests/fixtures/alerts-test.yaml
    expect 0 grep -oE 'msrgate_[a-z_]+' packaging/prometheus/alerts.yaml
    for name in $output; do
        grep -q "^${name}[ {]" "$work/busy" || fail "the alerts use $name, which is no metric"
    done
}

run_tests test_promtool_accepts_every_state test_the_samples_say_what_happened \
    test_the_digest_goes_by_meaning test_node_exporter_serves_the_file test_the_example_alerts_fire
