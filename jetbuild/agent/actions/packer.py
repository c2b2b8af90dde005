"""Make a wheel of files that a build left loose."""

import csv
import glob
import hashlib
import io
import os
import zipfile

from ..common import files
from ..common.failure import Failure
from ..facts import contents


def collected(top: str, patterns: "dict[str, str]") -> "dict[str, str]":
    """For each name in the wheel, the file that it comes from."""
    members = {}
    for pattern, folder in sorted(patterns.items()):
        matches = glob.glob(os.path.join(glob.escape(top), pattern), recursive=True)
        if not matches:
            raise Failure("The build left nothing that matches {}.".format(pattern), "See `jetbuild logs`.")
        for match in matches:
            members.update(_under(match, os.path.normpath(os.path.join(folder, os.path.basename(match)))))
    return members


def installed(user_base: str, data_folder: str) -> "dict[str, str]":
    """What `setup.py install --user` left under `user_base`, eggs opened."""
    members = {}
    for path in glob.glob(glob.escape(user_base) + "/lib/python*/site-packages/*"):
        if path.endswith(".egg") and os.path.isfile(path):
            with zipfile.ZipFile(path) as egg:
                path += ".opened.egg"
                egg.extractall(path)
        members.update(_under(path, "" if path.endswith(".egg") else os.path.basename(path)))
    entry_points = [path for name, path in members.items() if name.lower().endswith("-info/entry_points.txt")]
    members = {
        name: path
        for name, path in members.items()
        if not name.split("/")[0].lower().endswith(("egg-info", "easy-install.pth", "site.py"))
    }
    if entry_points:
        members[data_folder + ".dist-info/entry_points.txt"] = entry_points[0]
    return members


def _under(path: str, name: str) -> "dict[str, str]":
    if os.path.isfile(path):
        return {name: path}
    found = [os.path.join(folder, file) for folder, _, names in os.walk(path) for file in names]
    return {
        os.path.join(name, os.path.relpath(file, path)): file for file in found if not file.endswith(".pyc")
    }


def pack(members: "dict[str, str]", folder: str, stem: str, tag: str) -> None:
    """`stem` is NAME-VERSION, as in a wheel's file name."""
    if not members:
        raise Failure("The build installed no files.", "See `jetbuild logs`.")
    info, record = stem + ".dist-info/", io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with zipfile.ZipFile("{}/{}-{}.whl".format(folder, stem, tag), "w") as wheel:

        def add(name: str, data: bytes, mode: int = 0o644) -> None:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100000 | mode) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
            rows.writerow([name, contents.in_record(hashlib.sha256(data).digest()), len(data)])

        for name, path in sorted(members.items()):
            with open(path, "rb") as file:
                add(name, file.read(), 0o755 if os.access(path, os.X_OK) else 0o644)
        add(
            info + "METADATA",
            "Metadata-Version: 2.1\nName: {}\nVersion: {}\n".format(*stem.split("-")).encode(),
        )
        add(
            info + "WHEEL",
            "Wheel-Version: 1.0\nGenerator: jetbuild\nRoot-Is-Purelib: false\nTag: {}\n".format(tag).encode(),
        )
        rows.writerow([info + "RECORD", "", ""])
        add(info + "RECORD", record.getvalue().encode())
    files.sync(folder)
