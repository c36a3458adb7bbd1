#!/bin/bash
# Every command has --help with an example, a place in the manual, and completion.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=tests/system/lib.sh
RIG_BOOT=host . tests/system/lib.sh
# shellcheck source=packaging/completion/msrgate
. packaging/completion/msrgate

commands=$(msrgate --help | awk '/^  [a-z]/ { print $1 }')

options_of() {
    msrgate "$1" --usage | grep -oE -- '--[a-z-]+' | sed -E '/^--(help|usage)$/d'
}

# complete_line WORD...: leaves the offers for the last word in $output.
complete_line() {
    COMP_WORDS=(msrgate "$@")
    COMP_CWORD=$#
    _msrgate msrgate "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    output=$(printf '%s\n' "${COMPREPLY[@]}")
}

test_every_command_is_listed() {
    assert_equal "$(wc -w <<<"$commands")" "$(cat loader/cli/*.c | grep -c '^COMMAND(')"
}

test_every_command_has_help_with_an_example() {
    for command in $commands; do
        expect 0 msrgate "$command" --help
        assert_output '^Examples?:'
        assert_output "^  .*msrgate $command\\b"
    done
}

test_the_manual_has_every_command_and_option() {
    for command in $commands; do
        output=$(grep "^\\*$command\\*" docs/man/msrgate.8.scd) || fail "no entry for $command"
        for option in $(options_of "$command"); do
            assert_output "\\*$option\\*"
        done
    done
}

test_every_command_and_option_completes() {
    for command in $commands; do
        complete_line "${command%?}"
        assert_output "^$command\$"
        complete_line "$command" --
        for option in $(options_of "$command"); do
            assert_output "^$option\$"
        done
    done
}

test_operands_complete() {
    complete_line explain --user roo
    assert_output '^root$'
    complete_line monitor dis
    assert_equal "$output" disable
    complete_line stat -I 1
    assert_output '^1000$'
    complete_line run -- msrga
    assert_output '^msrgate$'
    complete_line run -- ls --
    assert_equal "$output" ''
}

run_tests test_every_command_is_listed test_every_command_has_help_with_an_example \
    test_the_manual_has_every_command_and_option test_every_command_and_option_completes \
    test_operands_complete
