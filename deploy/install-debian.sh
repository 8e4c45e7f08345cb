#!/bin/sh
# Installs those of the named programs that are missing, where apt can be used without a password.
# InfluxDB's package would start a service on every interface, so only its program is unpacked.
set -eu

# Beside Kafka's jars, where deploy/server.py also looks.
tools="${XDG_CACHE_HOME:-$HOME/.cache}/railwatch/bin"
PATH="$PATH:$tools"

packages=""
needs_influxd=""
for program in "$@"; do
    if command -v "$program" >/dev/null; then continue; fi
    case "$program" in
        java) packages="$packages default-jre-headless" ;;
        mvn) packages="$packages maven" ;;
        influxd) needs_influxd=influxdb ;;
        *) packages="$packages $program" ;;
    esac
done
[ -n "$packages$needs_influxd" ] || exit 0

as_root=""
[ "$(id -u)" = 0 ] || as_root="sudo -n"
if ! command -v apt-get >/dev/null || ! $as_root true 2>/dev/null; then
    echo "Cannot install with apt here, so these are still missing:$packages $needs_influxd" >&2
    exit 0
fi

echo "Installing with apt:$packages $needs_influxd" >&2
$as_root apt-get update -qq
# One at a time, so that a package this release lacks does not hold back the others.
for package in $packages; do
    $as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "$package" >/dev/null ||
        echo "Could not install $package" >&2
done

if [ -n "$needs_influxd" ]; then
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    (cd "$scratch" && apt-get download -qq influxdb && dpkg-deb --extract influxdb_*.deb .)
    mkdir -p "$tools"
    mv "$scratch/usr/bin/influxd" "$tools/influxd"
fi
