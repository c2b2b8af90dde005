"""The real governor and launchers, with a scripted compiler and a memory gauge that the test sets."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from unittest import mock

from jetbuild.agent.common import files
from jetbuild.agent.facts import machine
from jetbuild.agent.governor import admission, launcher, sender, server

# Called as `cc -c NAME.c -o NAME.o`. It notes each try, then does as NAME.go says once that exists.
COMPILER = """#!/bin/sh
name=${2%.c}
echo half >"$4"
echo "noise of $name" >&2
echo "output of $name"
echo try >>"$name.tries"
until [ -e "$name.go" ]; do [ -e cc ] || exit; sleep 0.02; done
. "./$name.go"
echo whole >"$4"
"""


class Gauge:
    total = free = 4000

    def available(self):
        return self.free

    def swap(self):
        return 0, 0


class Governing(unittest.TestCase):
    def setUp(self):
        self.top = os.path.realpath(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.top)
        files.write(self.path("cc"), COMPILER, 0o755, durable=False)
        self.gauge, self.log = Gauge(), []

    def path(self, name):
        return os.path.join(self.top, name)

    def govern(self, slots=(None, None), known=None):
        peaks = admission.Peaks(known or {})
        self.governor = server.Governor(
            self.path("socket"), self.top, self.path("tmp"), slots, peaks, self.log.append
        )
        self.governor.memory = self.gauge
        self.governor.start()
        self.addCleanup(self.governor.close)

    def launch(self, name, mode="-c"):
        words = [self.path("socket"), "", self.path("cc"), mode, name + ".c", "-o", name + ".o"]
        process = subprocess.Popen(
            [sys.executable, "-IS", launcher.__file__, *words],
            cwd=self.top,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            universal_newlines=True,
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def started(self, name):
        process = self.launch(name)
        self.until(lambda: self.tries(name))
        return process

    def tries(self, name):
        return files.read(self.path(name + ".tries")).count("try")

    def until(self, condition):
        for _ in range(6000):
            if condition():
                return
            time.sleep(0.01)
        self.fail("it never happened")

    def finish(self, name, process, script=""):
        files.write(self.path(name + ".go"), script, durable=False)
        return (*process.communicate(), process.returncode)

    def test_a_failure_passes_through_and_is_not_tried_again(self):
        self.govern()
        self.started("other")
        outcome = self.finish("a", self.started("a"), "echo 'error: CUDA out of memory' >&2; exit 7")
        self.assertEqual(outcome, ("output of a\n", "noise of a\nerror: CUDA out of memory\n", 7))
        self.assertEqual(self.tries("a"), 1)

    def test_the_youngest_is_stopped_and_run_again_unseen(self):
        self.govern()
        old, young = self.started("old"), self.started("young")
        self.gauge.free = 10
        self.until(lambda: self.governor.stops)
        self.assertFalse(os.path.exists(self.path("young.o")))
        self.assertEqual(self.finish("old", old)[2], 0)
        self.assertEqual(self.finish("young", young), ("output of young\n", "noise of young\n", 0))
        self.assertEqual((self.tries("old"), self.tries("young")), (1, 2))
        self.assertEqual(files.read(self.path("young.o")), "whole\n")

    def test_what_the_kernel_killed_in_company_is_run_again_alone(self):
        self.govern()
        other, victim = self.started("other"), self.started("victim")
        files.write(self.path("victim.go"), "[ -e once ] || { touch once; kill -9 $$; }")
        self.until(lambda: self.governor.stops)
        self.assertEqual(self.tries("victim"), 1)
        self.finish("other", other)
        self.assertEqual(victim.wait(), 0)

    def test_what_is_killed_alone_fails(self):
        self.govern()
        self.assertEqual(self.finish("a", self.started("a"), "kill -9 $$")[2], 137)

    def test_a_lone_compile_that_stalls_is_ended_with_a_reason(self):
        self.govern()
        process = self.started("a")
        with mock.patch.object(server, "STALL_SECONDS", 0):
            self.gauge.free = 0
            self.assertEqual(process.wait(), 137)
        self.assertIn("a.c does not fit even alone", self.log[0])

    def test_a_small_file_passes_a_giant_that_waits_for_memory(self):
        self.govern(known={"one.c": 2500, "two.c": 2500, "small.c": 100})
        one, two = self.started("one"), self.launch("two")
        self.until(lambda: self.governor.waiting)
        self.finish("small", self.started("small"))
        self.assertEqual(self.tries("two"), 0)
        self.assertEqual([self.finish("one", one)[2], self.finish("two", two)[2]], [0, 0])

    def test_dependency_scans_wait_for_a_core_too(self):
        self.govern(slots=[None])
        first, scan = self.started("first"), self.launch("scan", "-M")
        self.until(lambda: self.governor.waiting)
        self.assertEqual(self.tries("scan"), 0)
        self.finish("first", first)
        self.assertEqual(self.finish("scan", scan)[0], "output of scan\n")

    def test_all_of_a_compiles_processes_are_counted_together(self):
        self.govern()
        hog = "{} -c 'import sys; kept = b\"x\" * (60 << 20); sys.stdin.read()'".format(sys.executable)
        files.write(self.path("a.go"), "sleep 600 | {0} & sleep 600 | {0}".format(hog))
        self.started("a")
        self.until(lambda: self.governor.running[0].using > 120)
        self.assertGreater(self.governor.running[0].claim(), 120)

    def test_a_killed_launcher_frees_its_core_and_leaves_no_half_object(self):
        self.govern(slots=[None])
        process = self.started("a")
        self.until(lambda: self.governor.running[0].pid)
        process.kill()
        self.assertEqual(self.finish("b", self.started("b"))[2], 0)
        self.assertFalse(os.path.exists(self.path("a.o")))

    def test_a_half_object_from_before_a_power_cut_is_discarded(self):
        self.govern()
        self.finish("whole", self.started("whole"))
        self.started("half")
        server.discard_half_written(self.path("tmp"))
        self.assertEqual([name for name in os.listdir(self.top) if name.endswith(".o")], ["whole.o"])

    def test_a_core_that_has_gone_offline_fails_no_compile(self):
        self.govern(slots=[1000])
        self.assertEqual(self.finish("a", self.launch("a"))[2], 0)

    def test_after_the_job_the_tree_can_be_built_by_hand(self):
        self.govern()
        self.governor.close()
        self.assertEqual(self.finish("a", self.launch("a"))[2], 0)


class Commands(unittest.TestCase):
    def test_links_are_governed_and_questions_are_not(self):
        self.assertEqual(launcher.classify(["a.o", "-o", "lib/x.so"]), ("link/x.so", "lib/x.so"))
        for words in (["--version"], ["-v"], ["-x", "c", "-", "-o", "a"]):
            self.assertIsNone(launcher.classify(words)[0])

    def test_only_plain_compiles_are_sent(self):
        self.assertTrue(launcher.is_sendable(["g++", "-O2", "-c", "a.cpp", "-o", "a.o"]))
        for line in (
            "bin/nvcc -c a.cpp -o a.o",
            "g++ a.cpp -o a",
            "gcc -c a.S -o a.o",
            "g++ -mcpu=native -c a.cpp -o a.o",
            "g++ @flags -c a.cpp -o a.o",
        ):
            self.assertFalse(launcher.is_sendable(line.split()), line)

    def test_the_preprocessors_flags_stay_on_the_board(self):
        here, there = sender.split(
            ["gcc", "-O2", "-Ix", "-D", "N=a.c", "-MMD", "-c", "a.c", "-o", "o/a.o"], "/t"
        )
        self.assertEqual(" ".join(here), "gcc -O2 -Ix -D N=a.c -MMD -MF o/a.d -MQ o/a.o -E a.c -o /t/unit.i")
        self.assertEqual(" ".join(there), "-O2 -c /t/unit.i -o o/a.o")
        self.assertIn("/t/unit.ii", sender.split(["g++", "-c", "a.c", "-o", "a.o"], "/t")[1])


class ContainerLimits(unittest.TestCase):
    def memory(self, cgroup, mount, group_files):
        top = tempfile.mkdtemp()
        self.addCleanup(shutil.rmtree, top)
        contents = {
            "meminfo": "MemTotal: 8192000 kB\nMemFree: 1 kB\nCached: 1 kB\nShmem: 0 kB\n"
            "MemAvailable: 6144000 kB",
            "self/cgroup": cgroup,
            "self/mountinfo": "30 20 0:25 / {}/groups rw - {}".format(top, mount),
        }
        contents.update(("groups/" + name, text) for name, text in group_files.items())
        for name, text in contents.items():
            files.write(os.path.join(top, name), text, durable=False)
        memory = machine.Memory(top)
        return memory.total, memory.available()

    def test_version_1(self):
        group = {
            "box/memory.limit_in_bytes": str(2000 << 20),
            "box/memory.stat": "total_rss {}\ntotal_cache {}".format(500 << 20, 1400 << 20),
        }
        self.assertEqual(self.memory("4:memory:/box", "cgroup cgroup rw,memory", group), (2000, 1500))

    def test_version_2_with_the_limit_on_a_parent(self):
        group = {
            "box/memory.max": str(2000 << 20),
            "box/memory.stat": "anon {}\nfile {}".format(500 << 20, 1400 << 20),
            "box/job/memory.max": "max",
        }
        self.assertEqual(self.memory("0::/box/job", "cgroup2 cgroup2 rw", group), (2000, 1500))

    def test_no_limit(self):
        self.assertEqual(self.memory("0::/", "cgroup2 cgroup2 rw", {"memory.max": "max"}), (8000, 6000))
