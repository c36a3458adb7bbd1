#!/bin/bash
# What can be told of the packages $DEB and $RPM, and of `make install`, without a guest.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=tests/system/lib.sh
RIG_BOOT=host . tests/system/lib.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

test_the_deb_is_clean_under_lintian() {
    expect 0 lintian --allow-root --fail-on error,warning "$DEB"
}

test_the_packages_give_no_privilege_and_no_policy() {
    for output in "$(dpkg-deb --contents "$DEB")" "$(rpm -qlvp "$RPM")"; do
        assert_output '^-rwxr-xr-x .*/usr/bin/msrgate$'
        refute_output '^.{3}[sS]|^.{6}[sS]|^[^l].{7}w'
        refute_output ' \.?/etc/msrgate/.'
    done
}

installed_files() {
    (cd "$work" && find usr -type f | sort)
}

test_the_rpm_holds_what_make_installs_and_uninstalls() {
    expect 0 make install DESTDIR="$work" PREFIX=/usr
    assert_equal "$(rpm -qlvp "$RPM" | sed -nE 's,^-.* /,,; T; s,\.gz$,,; p' |
        grep -v build-id | sort)" "$(installed_files)"
    expect 0 make uninstall DESTDIR="$work" PREFIX=/usr
    assert_equal "$(installed_files)" ''
}

test_the_links_of_the_installed_manual_resolve() {
    dpkg-deb --extract "$DEB" "$work/deb"
    expect 0 grep -roP --include '*.md' '\]\((?!https://)\K[^)#]+' "$work/deb"
    while IFS=: read -r page target; do
        [ -e "${page%/*}/$target" ] || fail "$page links to $target, which is not installed"
    done <<<"$output"
}

run_tests test_the_deb_is_clean_under_lintian test_the_packages_give_no_privilege_and_no_policy \
    test_the_rpm_holds_what_make_installs_and_uninstalls test_the_links_of_the_installed_manual_resolve
