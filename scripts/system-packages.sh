#!/bin/sh
# Install those of the named Debian packages that are missing.
# Where that can't be done, name them and carry on: tests that need one skip, or fail in CI.
set -eu

if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
    echo "This system has no apt. Install its equivalents of these Debian packages: $*"
    exit 0
fi

missing=
for package in "$@"; do
    dpkg-query --show --showformat '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

give_up() {
    echo "Missing packages. Install them as root: apt-get install$missing"
    [ -z "${CI:-}" ] || exit 1
    exit 0
}

as_root=
if [ "$(id -u)" != 0 ]; then
    command -v sudo >/dev/null || give_up
    printf 'Install%s with sudo? [y/N] ' "$missing"
    [ -t 0 ] && read -r answer || { echo; give_up; }
    case $answer in y | Y | yes) as_root=sudo ;; *) give_up ;; esac
fi

$as_root apt-get update -qq || echo "apt-get update failed; trying the package lists at hand."
# shellcheck disable=SC2086  # one word per package
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
