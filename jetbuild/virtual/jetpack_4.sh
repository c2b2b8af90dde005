#!/bin/sh
# Runs inside a new Debian 11 image: put the tools in /opt/tools where JetPack 4 has them.
set -eu
tools=/opt/tools
target=x86_64-conda-linux-gnu

# What is diverted stays ours when apt upgrades Debian's package.
replace() {
    dpkg-divert --quiet --local --rename "/usr/bin/$1"
    ln -s "$2" "/usr/bin/$1"
}

for name in cmake ctest cpack git ninja; do
    replace $name $tools/bin/$name
done

# A board's compiler sees the headers and libraries that apt installs, and has none of its own.
rm -r ${tools:?}/$target/sysroot
find $tools/lib/gcc/$target/*/include-fixed -type f ! -name '*limits.h' -delete
for name in gcc g++ cpp; do
    cat >/usr/bin/$name-7 <<END
#!/bin/sh
exec $tools/bin/$target-$name --sysroot=/ -B/usr/lib/x86_64-linux-gnu \\
    -idirafter /usr/include/x86_64-linux-gnu "\$@"
END
    chmod 755 /usr/bin/$name-7
    replace $name $name-7
    replace x86_64-linux-gnu-$name $name-7
done

# A copy, since Python takes the folder of its real file for its prefix.
cp $tools/bin/python3.6 /usr/bin
ln -s $tools/lib/python3.6 $tools/lib/libpython3.6m.so* /usr/lib
ln -s $tools/include/python3.6m /usr/include
replace python3 python3.6
