# What the scripts share. Sourced, never run.
# shellcheck shell=bash

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
script=${0##*/}

say() {
    printf '%s: %s\n' "$script" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

# Prints the comment at the top of the running script.
usage() {
    sed -n '2,/^$/s/^# \?//p' "$0" >&2
    exit 2
}

# Installs those of the named Debian or Ubuntu packages that are missing.
need_packages() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)

    if ! command -v dpkg-query >/dev/null; then
        say "this is not Debian or Ubuntu; assuming that you installed the equivalents of: $*"
        return
    fi
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    say "installing ${missing[*]}"
    local install=("${apt[@]}" install -y --no-install-recommends "${missing[@]}")
    # Scripts that run side by side take turns. The lists are fetched only where they do not serve.
    (
        flock 9
        { "${install[@]}" 2>&1 || { "${apt[@]}" update && "${install[@]}"; }; } >/dev/null 9<&-
    ) 9<"$root/scripts"
}

# The folder of one of scripts/build's variants.
build_folder() {
    if [[ $1 == plain ]]; then echo "$root/build"; else echo "$root/build-$1"; fi
}
