#!/bin/sh
# Runs inside a new Debian 11 image: make JetPack 5's gcc 9 the default, whatever apt upgrades later.
set -eu
for name in gcc g++ cpp; do
    for path in /usr/bin/$name "/usr/bin/$(gcc-9 -dumpmachine)-$name"; do
        dpkg-divert --quiet --local --rename "$path"
        ln -s "$name-9" "$path"
    done
done
