"""No tarball, patch or repository writes outside its tree. With the real tar and git."""

import io
import os
import random
import subprocess
import tarfile
import tempfile
import unittest
import zipfile
from unittest import mock

from jetbuild.agent.actions import packer, patcher, source, wheel_names
from jetbuild.agent.actions.pip import Pip
from jetbuild.agent.common import files
from jetbuild.agent.common.checkout import Checkout
from jetbuild.agent.common.context import Context
from jetbuild.agent.common.failure import Failure

NO_NEWLINE = "\\ No newline at end of file\n"


def create(name, mode="100644", text="new\n"):
    head = "diff --git a/{0} b/{0}\nnew file mode {1}\n--- /dev/null\n+++ b/{0}\n".format(name, mode)
    return head + "@@ -0,0 +1 @@\n+" + text


def delete(name, mode="100644", text="old\n"):
    head = "diff --git a/{0} b/{0}\ndeleted file mode {1}\n--- a/{0}\n+++ /dev/null\n".format(name, mode)
    return head + "@@ -1 +0,0 @@\n-" + text


def link(change, name, target):
    return change(name, "120000", target + "\n" + NO_NEWLINE)


def rename(old, new):
    return "diff --git a/{0} b/{1}\nsimilarity index 100%\nrename from {0}\nrename to {1}\n".format(old, new)


def listing(top, leaving=None):
    found = {}
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if os.path.join(folder, name) != leaving]
        for path in (os.path.join(folder, name) for name in folders + names):
            held = os.readlink(path) if os.path.islink(path) else files.read(path)
            found[path] = (held, os.lstat(path).st_mode, os.path.isfile(path) and os.lstat(path).st_nlink)
    return found


class Containment(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.world = os.path.realpath(folder.name)
        # Deep enough that each ../ of these tests stays in the scratch folder.
        self.tree, self.outside = self.world + "/a/b/c/tree", self.world + "/a/b/c/outside"
        self.top = self.tree + "/src"
        files.write(self.outside + "/file", "precious\n", durable=False)
        self.context = Context(lambda data: None, {"PATH": os.environ["PATH"]})
        self.before = listing(self.world)
        no_sync = mock.patch.object(files, "sync_disk")  # it waits for all that other tests have written
        no_sync.start()
        self.addCleanup(no_sync.stop)

    def assert_contained(self, case=None):
        self.assertEqual(listing(self.world, leaving=self.tree), self.before, case)

    def unpack(self, members):
        with tempfile.NamedTemporaryFile() as file:
            with tarfile.open(file.name, "w") as archive:
                for name, kind, target in members:
                    member = tarfile.TarInfo(name)
                    member.type, member.linkname, member.mode = kind, target, 0o6777
                    member.size = 4 if kind == tarfile.REGTYPE else 0
                    archive.addfile(member, io.BytesIO(b"new\n"))
            place = {"sha256": files.sha256(file.name), "git": None, "tag": None, "commit": None, "url": None}
            source.fetch(self.context, self.tree, "wanted", place, file.name)

    def test_tarballs_of_links_and_climbing_names(self):
        chance, unpacked = random.Random(1), 0
        targets = [".", "..", "x", "y/..", "../../outside", self.outside, self.outside + "/file"]
        names = [
            "x",
            "y",
            "x/y",
            "x/file",
            "y/file",
            "x/y/file",
            "../../outside/file",
            self.outside + "/file",
        ]
        kinds = [tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.DIRTYPE]
        cases = [
            [("x", kind, target), (name, tarfile.REGTYPE, "")]
            for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE)
            for target in targets[-3:]
            for name in ("x", "x/file")
        ]
        for _ in range(40):
            cases.append([tuple(map(chance.choice, (names, kinds, targets))) for _ in range(3)])
        for members in cases:
            try:
                self.unpack(members)
                unpacked += 1
            except Failure as failure:
                self.assertIn("not a sound tarball", failure.cause)
            self.assert_contained(members)
        self.assertTrue(0 < unpacked < len(cases))

    def test_a_tarball_leaves_no_file_that_is_setuid_or_open_to_all(self):
        self.addCleanup(os.umask, os.umask(0o022))
        self.unpack([("program", tarfile.REGTYPE, "")])
        self.assertEqual(os.stat(self.top + "/program").st_mode & 0o7777, 0o755)

    def test_an_egg_is_opened_in_its_own_folder(self):
        site = files.fresh_dir(self.tree + "/lib/python3/site-packages")
        with zipfile.ZipFile(site + "/a.egg", "w") as egg:
            for name in ("../../../../../outside/file", self.outside + "/file"):
                egg.writestr(name, "new")
        self.assertIn("outside/file", packer.installed(self.tree, "a-1"))
        self.assert_contained()

    def test_a_wheel_with_a_file_or_script_that_leads_out_is_not_given_to_pip(self):
        def wheel(name, text=""):
            with zipfile.ZipFile(self.tree + "/a-1-py3-none-any.whl", "w") as archive:
                archive.writestr(name, text)
            return archive.filename

        pip, entry_points = (
            Pip(self.context, {"work": self.tree, "constraints": []}),
            "a-1.dist-info/entry_points.txt",
        )
        wheel_names.check(wheel(entry_points, "[console_scripts]\na.b = a:b\n[viewers]\ntext/html = a:b\n"))
        for member in (
            ["../../outside/file"],
            [self.outside + "/file"],
            ["a-1.data/data/../../../outside/file"],
            [entry_points, "[console_scripts]\n{}/file = a:b\n".format(self.outside)],
            [entry_points, "[a]\nb = c:d\r\n [gui_scripts]\r\n\t../../../outside/file=a:b"],
        ):
            with self.assertRaisesRegex(Failure, "outside its folder"):
                pip.unpack([wheel(*member)], self.tree + "/stage")

    def lay_tree(self):
        files.fresh_dir(self.tree)
        files.write(self.top + "/folder/file", "old\n", durable=False)
        os.symlink(self.outside, self.top + "/out")
        return listing(self.top)

    def apply(self, *texts):
        patcher.apply(self.context, self.tree, "wanted", [{"name": "p", "text": text} for text in texts])

    def test_patches_that_lead_out_are_refused(self):
        for patches in (
            [create("../../outside/new")],
            [create("out/new")],
            [delete("out/file", text="precious\n")],
            [rename("folder/file", "../../outside/file")],
            [link(create, "door", self.outside), create("door/new")],
            [link(create, "door", self.outside) + create("door/new")],
            [rename("out", "door") + create("door/new")],
        ):
            original = self.lay_tree()
            with self.assertRaises(Failure):
                self.apply(*patches)
            self.assert_contained(patches)
            self.assertEqual(listing(self.top), original)

    def test_taking_patches_back_follows_no_link(self):
        for patches in (
            [delete("folder/file"), link(create, "folder", self.outside)],
            [link(delete, "out", self.outside), create("out/file")],
            [delete("folder/file"), rename("out", "folder")],
            [delete("folder/file"), link(create, "folder/file", self.outside + "/file")],
        ):
            original = self.lay_tree()
            for _ in range(2):
                self.apply(*patches)
                self.assertNotEqual(listing(self.top), original)
                self.apply()
                self.assert_contained(patches)
                self.assertEqual(listing(self.top), original)

    def test_a_submodule_behind_a_link_is_not_fetched(self):
        repository = files.fresh_dir(self.tree + "/repository")

        def git(*words, given=""):
            argv = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
            return subprocess.check_output([*argv, *words], input=given.encode()).decode().strip()

        git("init", "-q")
        git("commit", "-qm", "empty", "--allow-empty")
        inner = git("mktree", given="160000 commit {}\tfile\n".format(git("rev-parse", "HEAD")))
        settings = '[submodule "a"]\npath = door/file\nurl = {}\n'.format(repository)
        modules, door = (git("hash-object", "-w", "--stdin", given=text) for text in (settings, self.outside))
        # One name twice, as `Door` and `door` are on a disk that ignores case.
        rows = "100644 blob {}\t.gitmodules\n120000 blob {}\tdoor\n040000 tree {}\tdoor\n"
        top = git("mktree", given=rows.format(modules, door, inner))
        git("tag", "v1", git("commit-tree", "-m", "two", top))
        place = {"git": repository, "tag": "v1", "commit": None, "submodule_urls": {}, "skip_submodules": []}
        with self.assertRaisesRegex(Failure, "behind a link"):
            checkout = Checkout(self.context, self.top, place)
            checkout._check_out("", repository, "v1")
            # Which of the two git leaves there depends on its version.
            files.remove(self.top + "/door")
            os.symlink(self.outside, self.top + "/door")
            for module in checkout._submodules("", repository):
                checkout._check_out(*module)
        self.assert_contained()

    def test_roots_copy_of_a_file_is_private_until_it_is_checked(self):
        folder, path, modes = files.fresh_dir(self.tree), self.outside + "/file", []
        with mock.patch.object(files, "check", lambda copy, _: modes.append(os.stat(copy).st_mode & 0o777)):
            [copy] = files.checked_copies({path: ""}, folder)
        self.assertEqual((modes, os.stat(copy).st_mode & 0o777), ([0o600], 0o644))
        with self.assertRaisesRegex(Failure, "no plain file"):
            files.checked_copies({os.devnull: ""}, folder)
