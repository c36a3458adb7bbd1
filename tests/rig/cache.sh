# shellcheck shell=bash
# Fetches QEMU and the kernels and builds the Debian image, once for all checkouts. Needs $rig and $work.
: "${rig:?}" "${work:?}"

# The words of a list file, without its comments.
list() {
    sed 's/#.*//' "$rig/$1" | xargs -n 1
}

digest() {
    list "$1" | sort | sha256sum | cut -c 1-12
}

# cached PATH COMMAND...: unless PATH exists, COMMAND makes it, under the name appended to it.
cached() {
    local path=$1
    shift
    [ ! -e "$path" ] || return 0
    (
        flock 9
        [ ! -e "$path" ] || exit 0
        echo "guest: preparing $path" >&2
        rm -rf "$path.partial"
        "$@" "$path.partial" >&2
        mv "$path.partial" "$path"
    ) 9>"$path.lock"
}

private_apt() {
    "$1" -qq -o Dir::Etc::SourceList="$work/apt/sources.list" -o Dir::Etc::SourceParts=- \
        -o Dir::State::Lists="$work/apt/lists" -o Dir::State::Status=/dev/null \
        -o Dir::Cache="$work/apt" -o APT::Sandbox::User="$(id -un)" "${@:2}"
}

# mirror LABEL: where this machine gets the archive of that label.
mirror() {
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p | grep . ||
        fail "apt has no source labelled $1; run apt-get update"
}

# Points private_apt at these suites. The machine's own apt stays as it is.
use_suites() {
    local suite label uri
    rm -rf "$work/apt"
    mkdir -p "$work/apt/lists/partial"
    for suite; do
        label=Debian
        [[ $suite != *-security ]] || label=Debian-Security
        uri=$(mirror $label)
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $uri $suite main"
    done >"$work/apt/sources.list"
    private_apt apt-get update --error-on=any
}

# unpack_packages FOLDER NAME...
unpack_packages() {
    local package
    (cd "$work/apt" && private_apt apt-get download "${@:2}")
    for package in "$work"/apt/*.deb; do
        dpkg -x "$package" "$1"
    done
}

# Debian 12's own QEMU 7.2 can go on running code that another virtual CPU has patched, so a guest
# now and then crashes when a BPF program or a tracepoint is attached or removed. That package
# still supplies the libraries and the BIOS.
fetch_qemu() {
    use_suites bookworm-backports
    unpack_packages "$1" qemu-system-x86 qemu-system-data
}

# Unpacking the kernel here saves each boot the seconds that it takes under emulation.
extract_vmlinux() {
    local sectors offset length unpack=xz
    sectors=$(od -An -tu1 -j $((0x1f1)) -N 1 "$1")
    read -r offset length < <(od -An -tu4 -j $((0x248)) -N 8 "$1")
    dd if="$1" of="$work/packed" bs=1M iflag=skip_bytes,count_bytes status=none \
        skip=$(((sectors + 1) * 512 + offset)) count=$((length - 4))
    [ "$(od -An -tx1 -N 1 "$work/packed")" = " fd" ] || unpack=zstd
    $unpack -dc <"$work/packed" >"$2"
}

# copy_modules TREE RELEASE ROOT: the listed modules and what they need, unpacked.
copy_modules() {
    local from=$1/lib/modules/$2 to=$3/usr/lib/modules/$2 module
    depmod -b "$1" "$2"
    mkdir -p "$to"
    cp "$from"/modules.{order,builtin,builtin.modinfo} "$to"
    list modules | xargs modprobe -C /dev/null -d "$1" -S "$2" --show-depends -a |
        awk '$1 == "insmod" { print $2 }' | sort -u | while read -r module; do
        xz -dcf "$module" >"$to/$(basename "$module" .xz)"
    done
    depmod -b "$3/usr" "$2"
}

fetch_kernel() {
    local to=$2 tree=$work/tree metapackage=linux-image-amd64 names release
    case $1 in
    newest) use_suites trixie-backports ;;
    *) use_suites bookworm bookworm-security ;;
    esac
    [ "$1" != 6.12 ] || metapackage=linux-image-6.12-amd64
    release=$(private_apt apt-cache depends $metapackage | sed -n 's/.*Depends: linux-image-//p')
    # Newer kernels are split into several packages.
    mapfile -t names < <(private_apt apt-cache pkgnames |
        grep -Ex "linux-(image|base|binary|modules)-${release//+/\\+}")
    unpack_packages "$tree" "${names[@]}"
    [ -e "$tree/lib" ] || ln -s usr/lib "$tree/lib"
    mkdir -p "$to"
    cp "$(find "$tree" -type f -name 'vmlinuz*' -print -quit)" "$to/vmlinuz"
    extract_vmlinux "$to/vmlinuz" "$to/vmlinux"
    copy_modules "$tree" "$release" "$to/root"
}

# image_packages SUITE: the file that lists what the image of that Debian suite holds.
image_packages() {
    if [ "$1" = bookworm ]; then echo image-packages; else echo trixie-packages; fi
}

# Only the likwid of Debian's testing suite knows Zen 5. It runs on Debian 13's libraries, but for
# hwloc, and a test that wants it copies this folder over its own root.
fetch_newest_likwid() {
    use_suites forky
    unpack_packages "$1" likwid libhwloc15
}

# build_image SUITE FILE
build_image() {
    local root=$work/debian sudo=() uri
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    uri=$(mirror Debian)
    "${sudo[@]}" mmdebstrap --quiet --variant=apt \
        --include="$(list "$(image_packages "$1")" | paste -sd ,)" "$1" "$root" "$uri"
    "${sudo[@]}" rm -f "$root"/etc/systemd/system/multi-user.target.wants/{slurm*,munge}.service
    if [ "$1" = trixie ]; then
        fetch_newest_likwid "$work/newest-likwid"
        "${sudo[@]}" cp -r "$work/newest-likwid" "$root/opt"
    fi
    truncate -s 2G "$2"
    "${sudo[@]}" mke2fs -q -t ext4 -d "$root" "$2"
    "${sudo[@]}" rm -rf "$root"
}
