"""Telling whole files from stumps, choosing cures and ending pauses, with real tools where one is needed."""

import os
import subprocess
import sys
import tempfile
import unittest
from unittest import mock

from jetbuild.agent.common import context, files
from jetbuild.agent.facts import interpreters
from jetbuild.agent.job import pauses
from jetbuild.agent.recovery import repairs, replacement, salvage


class InTree(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.tree, self.log = folder.name, []
        self.build = files.fresh_dir(self.tree + "/src/build")
        self.context = context.Context(self.log.append, {"PATH": os.environ["PATH"]})
        self.salvage = salvage.Salvage(self.context, self.tree, ["build"], None)
        for patch in (mock.patch.dict(os.environ, HOME=self.tree), mock.patch.object(files, "sync_disk")):
            patch.start()
            self.addCleanup(patch.stop)

    def shell(self, command):
        return self.context.run(["sh", "-ec", command], cwd=self.build)


class Stumps(InTree):
    def test_a_binary_cut_anywhere_is_known_and_a_whole_one_is_kept(self):
        self.shell("echo 'int a = 1;' >a.c; gcc -fPIC -c a.c; ar rc a.a a.o; gcc -shared a.o -o a.so")
        self.shell("ar rcT thin.a a.o; ar rc empty.a; echo 'INPUT(a.so)' >script.so")
        self.assertFalse(self.salvage.discard_broken_binaries())
        for name in ("a.o", "a.a", "a.so"):
            with open(os.path.join(self.build, name), "rb") as file:
                whole = file.read()
            stumps = [whole[:size] for size in (0, 3, 40, 64, len(whole) // 2, len(whole) - 2)]
            for stump in [*stumps, bytes(len(whole)), whole[:64].ljust(len(whole), b"\0")]:
                with open(self.build + "/cut-" + name, "wb") as file:
                    file.write(stump)
                self.assertTrue(self.salvage.discard_broken_binaries(), (name, len(stump)))
        self.assertEqual(len(os.listdir(self.build)), 7)

    def resume_after(self, boot, since):
        files.write_json(self.salvage.mark, {"boot": boot, "since": since})
        self.salvage.before_resuming()

    def test_other_files_are_suspect_only_if_recent_and_only_after_a_boot(self):
        self.shell("touch old.h")
        since = os.stat(self.build + "/old.h").st_ctime + 0.01
        self.shell("sleep 0.05; touch empty.h; echo x >whole.h; yes | head -c 8192 >blocks.h")
        self.shell("mkdir lib.linux; touch lib.linux/copy.py; echo x >CMakeCache.txt")
        for boot, stale in ((salvage._boot(), ["copy.py"]), ("earlier", ["blocks.h", "copy.py", "empty.h"])):
            self.resume_after(boot, since)
            self.assertEqual(sorted(self.shell("find -type f -mtime +9 -printf '%f '").split()), stale)
            self.assertEqual(os.path.exists(self.build + "/CMakeCache.txt"), boot != "earlier")

    def test_sources_and_files_written_once_are_never_removed_but_products_are_made_again(self):
        rule = "  command = echo whole >$out\n  restat = 1\n"
        files.write(self.build + "/build.ninja", "rule r\n" + rule + "build ninja.h: r ../source\n")
        files.write(self.build + "/Makefile", "make.h: ../source\n\techo whole >$@\n")
        kept = "../__init__.py ../fixture.o configured.h"
        self.shell("echo x >../source; touch {}; ninja; make; : >ninja.h; : >make.h".format(kept))
        self.resume_after("earlier", since=1)
        self.shell("ls {}; make; ninja".format(kept))
        self.assertEqual(self.shell("cat ninja.h make.h"), "whole\nwhole\n")


class Cures(InTree):
    def tries(self, command, jobs="30"):
        """The jobs of each try."""
        env, seen = {"MAX_JOBS": jobs}, []
        cures = repairs.Repairs(self.context, self.salvage, env, cores=6)
        cures.memory = mock.Mock(oom_kills=lambda: 0)  # the machine's count, which others move
        while True:
            seen.append(env["MAX_JOBS"])
            code = self.context.attempt(["bash", "-c", command], self.build, watch=cures.see).code
            if not cures.cure(code):
                return seen

    def test_jobs_are_halved_down_to_one(self):
        killed = "echo 'int a;' | gcc -xc -c - -wrapper 'sh,-c,kill -9 $$'"
        self.assertEqual(self.tries(killed), ["30", "3", "1"])
        self.assertEqual(self.tries("kill -9 $$", jobs="1"), ["1"])

    def test_a_mistake_in_the_source_gets_no_second_try(self):
        self.assertEqual(self.tries("echo 'int Killed = b;' >Killed.c; gcc -c Killed.c"), ["30"])

    def test_a_stump_that_comes_back_is_removed_once(self):
        self.assertEqual(len(self.tries("printf '\\177ELF' >a.o; gcc a.o")), 2)

    @mock.patch.object(context, "RETRY_SECONDS", (0, 0))
    def test_a_download_inside_the_build_is_tried_again(self):
        self.assertEqual(len(self.tries("git -c http.proxy= clone http://127.0.0.1:1/a")), 3)


class Pauses(InTree):
    def test_time_stands_still_and_a_stuck_sensor_is_given_up_on(self):
        brake = pauses.Brake(self.context, self.tree)
        brake.watching = True
        with mock.patch("time.monotonic") as now, mock.patch.object(pauses.machine, "temperature") as heat:
            heat.return_value, seen = 95, []
            for now.return_value in (100, 1000, 2000, 2001):
                seen.append((brake.look(), brake.clock()))
        self.assertEqual(seen, [(True, 100), (True, 100), (False, 100), (False, 101)])


class Replacing(InTree):
    def install(self, version):
        files.write(self.build + "/a/__init__.py", "print({})".format(version))
        files.write("{}/a-{}.dist-info/RECORD".format(self.build, version), "a/__init__.py,,8\n")

    def imported(self):
        code = "import site; site.addsitedir({!r}); import a".format(self.build)
        return int(subprocess.check_output([sys.executable, "-IB", "-c", code]))

    def test_the_earlier_version_serves_until_the_new_one_is_whole(self):
        self.install(1)
        metadata = self.build + "/a-1.dist-info"
        with self.assertRaises(KeyError), replacement.guarded(self.context, self.build, "a", metadata):
            self.shell("mv a '~a'; rm -r a-1.dist-info; mkdir a a-2.dist-info; touch a/__init__.py")
            raise KeyError
        self.assertEqual(self.imported(), 1)
        self.assertEqual(interpreters.distributions([self.build]), {})

        metadata = self.build + "/.jetbuild-earlier-a/a-1.dist-info"
        with replacement.guarded(self.context, self.build, "a", metadata):
            self.shell("rm -r a a-1.dist-info")
            self.install(2)
            self.assertEqual(self.imported(), 1)
        self.assertEqual(self.imported(), 2)
        self.assertEqual(sorted(os.listdir(self.build)), ["a", "a-2.dist-info"])
