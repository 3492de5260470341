#!/bin/sh
# Makes configure and the Makefile templates. Needs autoconf, automake, libtool and pkg-config.
set -eu
cd "$(dirname "$0")"
exec autoreconf --install "$@"
