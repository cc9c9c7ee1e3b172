# What scenarios share. In the guest, source it as /mnt/run/common.sh.
# shellcheck shell=bash

set -eEuo pipefail
trap 'fail "${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND"' ERR

PATIENCE=180 # seconds. Emulation is slow, and only a failing check waits this long.

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# Says what the checks before it have shown.
shown() {
    printf 'ok %4d s  %s\n' "$SECONDS" "$*"
}

# wait_until COMMAND...
wait_until() {
    local deadline=$((SECONDS + PATIENCE))

    until "$@"; do
        ((SECONDS < deadline)) || fail "waited $PATIENCE s for: $*"
        sleep 0.5
    done
}

# equal ACTUAL EXPECTED
equal() {
    [[ $1 == "$2" ]] || fail "line ${BASH_LINENO[0]}: \"$1\" is not \"$2\""
}

# contains TEXT PART
contains() {
    [[ $1 == *"$2"* ]] || fail "line ${BASH_LINENO[0]}: \"$2\" is not in: $1"
}

# refused COMMAND...: it must fail. Prints what it said.
refused() {
    if "$@" 2>&1; then fail "this should have failed: $*"; fi
}

# as USER COMMAND...
as() {
    setpriv --reuid "$1" --regid "$1" --init-groups "${@:2}"
}

# property UNIT NAME
property() {
    systemctl show --value -p "$2" "$1"
}

# Everything but the CUDA engine. The daemon then runs, with no streams.
install_packages() {
    dpkg -i /mnt/run/debs/{sigpipe_,libsigpipe}*.deb >/dev/null
}

# configure NAME: standard input becomes conf.d/NAME.conf, and is put in force.
configure() {
    cat >"/etc/sigpiped/conf.d/$1.conf"
    systemctl reload sigpiped
}
