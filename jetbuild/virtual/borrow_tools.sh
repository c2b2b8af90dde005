#!/bin/sh
# An mmdebstrap hook for emulated images: `borrow_tools.sh lend|return ROOT`.
# Much of an installation is spent in helpers whose output is the same on any architecture,
# so the workstation's own stand first in PATH until the image is done.
set -eu
root=$2
record=$root/borrowed

if [ "$1" = return ]; then
    while read -r file; do
        # A library can be listed twice, under /lib and /usr/lib.
        rm -f "$root$file"
        rmdir "$root${file%/*}" 2>/dev/null || true
    done <"$record"
    rm -r "$record" "$root/native"
    sed -i '/^DPkg::Path/d' "$root/etc/apt/apt.conf.d/99mmdebstrap"
    exit
fi

mkdir "$root/native"
for tool in dpkg-deb dpkg-split tar rm sed grep basename cat chmod cp cut ln mkdir mv readlink sort tr expr; do
    cp "$(command -v $tool)" "$root/native"
done
ldd "$root"/native/* | grep -o '[[:space:]]/[^ ]*' | tr -d '[:blank:]' | sort -u >"$record"
while read -r file; do
    install -D "$file" "$root$file"
done <"$record"
