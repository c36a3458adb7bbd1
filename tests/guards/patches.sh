# shellcheck shell=bash
# Reads a list of patches, such as tests/guards/list or tests/proofs/faults. An entry is:
#
#     [name]
#     key: value
#     file: path/from/the/top
#     - text that occurs exactly once in that file
#     + what replaces it
#
# Several - or + lines in a row are one text of several lines. With no + line, the text is removed.
# An entry may have several `file` parts. Lines that start with # are comments.

patch_names=()
declare -A patch # by NAME.KEY; the Nth edit has the keys N.file, N.- and N.+

# read_patches LIST
read_patches() {
    local line name='' edit=0 key number=0
    while IFS= read -r line; do
        number=$((number + 1))
        case $line in
        "" | "#"*) ;;
        "["*"]")
            name=${line:1:-1} edit=0
            [ -z "${patch[$name.edits]-}" ] || { echo "$1:$number: a second $name" >&2 && return 1; }
            patch_names+=("$name")
            patch[$name.edits]=0
            ;;
        "file: "*)
            edit=$((edit + 1))
            patch[$name.edits]=$edit patch[$name.$edit.file]=${line#file: }
            ;;
        [-+]" "*)
            key=$name.$edit.${line:0:1}
            patch[$key]=${patch[$key]+${patch[$key]}$'\n'}${line:2}
            ;;
        [a-z]*": "*) patch[$name.${line%%: *}]=${line#*: } ;;
        *) echo "$1:$number: cannot read this line" >&2 && return 1 ;;
        esac
    done <"$1"
}

# apply_patch NAME TREE: changes the files under TREE, which is a scratch copy.
apply_patch() {
    local edit file old text
    [ "${patch[$1.edits]}" -gt 0 ] || { echo "$1 changes nothing" >&2 && return 1; }
    for ((edit = 1; edit <= ${patch[$1.edits]}; edit++)); do
        file=${patch[$1.$edit.file]} old=${patch[$1.$edit.-]}
        text=$(<"$2/$file") || return
        if [[ $text != *"$old"* || $text == *"$old"*"$old"* ]]; then
            echo "$1: this text must occur exactly once in $file: $old" >&2
            return 1
        fi
        printf '%s\n' "${text/"$old"/"${patch[$1.$edit.+]-}"}" >"$2/$file"
    done
}

# matches_any NAME [PATTERN...]: true also if there is no pattern.
matches_any() {
    local pattern
    for pattern in "${@:2}"; do
        # shellcheck disable=SC2053 # it is a pattern
        [[ $1 != $pattern ]] || return 0
    done
    [ $# = 1 ]
}
