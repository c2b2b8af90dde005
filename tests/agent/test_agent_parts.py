"""The agent's small parts."""

import errno
import os
import sys
import tempfile
import unittest
import zipfile
from contextlib import ExitStack
from unittest import mock

from jetbuild.agent.actions import checker, packer, progress, shell_profile, swap
from jetbuild.agent.common import checkout, context, files, layout
from jetbuild.agent.common.failure import Cancelled, Failure
from jetbuild.agent.facts import contents, interpreters, machine
from jetbuild.agent.job import supervisor


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder, self.log = folder.name, []
        self.context = context.Context(self.log.append, {"PATH": os.environ["PATH"]})


class Commands(InFolder):
    def test_any_bytes_pass_through(self):
        output = self.context.run(["sh", "-c", r'printf "%s $X \377" "$0"', "é"], env={"X": "ü"})
        self.assertEqual(output, "é ü \ufffd")
        self.assertTrue(self.log[-1].endswith(b"\xff"))

    @mock.patch.object(context, "RETRY_SECONDS", (0, 0))
    def test_only_network_faults_are_tried_again(self):
        for message, tries in (("Could not resolve host", 3), ("No such package", 1)):
            with self.assertRaises(Failure):
                self.context.fetch(["sh", "-c", 'echo "$0"; false', message])
            self.assertEqual(self.log.count(message.encode() + b"\n"), tries)

    def test_nothing_starts_after_a_cancel(self):
        self.context.stop, stopper = os.pipe()
        self.addCleanup(os.close, self.context.stop)
        os.close(stopper)
        with self.assertRaises(Cancelled):
            self.context.run(["touch", self.folder + "/ran"])
        self.assertEqual(os.listdir(self.folder), [])


class Progress(unittest.TestCase):
    def test_an_early_rush_of_cache_hits_does_not_flatter_the_eta(self):
        status, times = {}, [1 + n / 100 for n in range(50)] + [10 * n for n in range(1, 21)]
        watcher = progress.Watcher(status, {}, iter(times).__next__)
        for done in range(1, 71):
            watcher("[{}/100] Building".format(done))
        self.assertEqual(status, {"fraction": 0.7, "eta_seconds": 300})


class ShellProfile(unittest.TestCase):
    def test_there_is_one_block_and_the_rest_is_kept(self):
        old, new = (shell_profile.with_block("", [line]) for line in ("old", "new"))
        self.assertEqual(
            shell_profile.with_block("a\n" + old + "b\n" + old + "c", ["new"]), "a\n" + new + "b\nc"
        )
        self.assertEqual(shell_profile.with_block("a", ["new"]), "a\n" + new)

    def test_an_unclosed_block_does_not_swallow_the_users_lines(self):
        for rest in ("", shell_profile.with_block("", ["old"])):
            with self.assertRaisesRegex(Failure, "no closing"):
                shell_profile.with_block(layout.BLOCK_BEGIN + "\nmine\n" + rest, ["new"])


class Machine(InFolder):
    def test_isolated_cores_get_a_slot_each(self):
        lists = {"online": {0, 1, 2, 3, 4, 5}, "isolated": {1, 2}}
        with mock.patch.object(machine, "cpus", lists.get):  # noqa: SIM117
            with mock.patch("os.sched_getaffinity", return_value=machine.cpu_list("0,3-5\n")):
                self.assertEqual(machine.core_slots(), [None, None, None, None, 1, 2])
                lists["online"] = {0, 3, 4, 5}
                self.assertEqual(machine.core_slots(), [None] * 4)

    def test_a_kernel_older_than_mem_available(self):
        rows = "MemTotal: 4096000 kB\nMemFree: 1024000 kB\nCached: 2048000 kB\nShmem: 512000 kB\n"
        files.write(self.folder + "/meminfo", rows)
        memory = machine.Memory(self.folder)
        self.assertEqual((memory.total, memory.available()), (4000, 2500))


class Supervisor(InFolder):
    def test_setting_the_date_does_not_make_a_step_last_years(self):
        def set_date(_):
            clock.return_value += 3e8

        step = {"name": "date", "title": "", "actions": [{"call": "set.date", "args": {}, "root": False}]}
        step.update(changes_packages=False, fails_alike=False, relieves=False)
        spec = {"key": "k", "title": "", "env": {}, "steps": [step]}
        with ExitStack() as stack:
            stack.enter_context(mock.patch.dict(os.environ, HOME=self.folder))
            for name in ("signal.signal", "threading.Thread"):
                stack.enter_context(mock.patch(name))
            stack.enter_context(mock.patch("time.monotonic", return_value=5.0))
            stack.enter_context(mock.patch.object(supervisor.dispatch, "find", return_value=set_date))
            clock = stack.enter_context(mock.patch("time.time", return_value=1.5e9))
            job = supervisor.Job(spec, None, None, None)
            with job.recorder.log:
                job.run()
        self.assertEqual(job.record["state"], "done")
        self.assertEqual((job.record["started"], job.record["steps"][0]["started"]), (1.8e9, 1.8e9))


@mock.patch.object(swap, "journal", mock.Mock(recorded=dict))
class Swap(InFolder):
    def enable(self, *answers):
        self.context.attempt = lambda argv: context.Outcome(0, "")
        with mock.patch.object(swap, "_call", side_effect=answers):
            return swap.enable(self.context, self.folder + "/swap", 1, keep=False)

    def test_a_file_with_holes_is_written_out(self):
        self.assertFalse(self.enable(OSError(errno.EINVAL, "Invalid argument"), None)["swapless"])
        self.assertEqual(os.path.getsize(self.folder + "/swap"), 1 << 20)

    def test_a_build_goes_on_where_the_kernel_refuses(self):
        result = self.enable(OSError(errno.ENOSYS, "Function not implemented"))
        self.assertTrue(result["swapless"])
        self.assertIn("built without swap", result["note"])
        self.assertEqual(os.listdir(self.folder), [])


class Packages(InFolder):
    def test_an_egg_becomes_a_wheel_whose_damage_shows(self):
        egg = self.folder + "/base/lib/python3.5/site-packages/toy-1.0-py3.5.egg"
        for name in ("toy/__init__.py", "toy/__pycache__/x.pyc", "EGG-INFO/PKG-INFO", "../easy-install.pth"):
            files.write(os.path.normpath(os.path.join(egg, name)), "text")
        packer.pack(
            packer.installed(self.folder + "/base", "toy-1.0"), self.folder, "toy-1.0", "py3-none-any"
        )
        site = self.folder + "/site"
        with zipfile.ZipFile(self.folder + "/toy-1.0-py3-none-any.whl") as wheel:
            self.assertEqual(
                [name for name in wheel.namelist() if "dist-info" not in name], ["toy/__init__.py"]
            )
            wheel.extractall(site)
        version, metadata = interpreters.distributions([site])["toy"]
        self.assertEqual(version, "1.0")
        self.assertFalse(contents.differing(metadata))
        files.write(site + "/toy/__init__.py", "")
        self.assertTrue(contents.differing(metadata))

    def test_a_python_is_found_by_path_or_by_its_environments_name(self):
        for name, place in (("3.6.15", ".pyenv/versions"), ("vision", "miniforge3/envs")):
            path = "{}/{}/{}/bin/python".format(self.folder, place, name)
            files.write(path, "")
            with mock.patch.dict(os.environ, HOME=self.folder):
                self.assertEqual(interpreters.locate(name), path)
                self.assertEqual(interpreters.locate("~/{}/{}".format(place, name)), path)
                self.assertIsNone(interpreters.describe(name))
        self.assertEqual(
            interpreters.describe(sys.executable)["version"], "{}.{}.{}".format(*sys.version_info)
        )

    def test_a_source_build_is_the_same_release(self):
        self.assertEqual(checker.release("1.10.0a0+git71f889c"), checker.release("1.10"))
        self.assertNotEqual(checker.release("1.10.0"), checker.release("1.1.0"))

    def test_relative_submodule_addresses(self):
        self.assertEqual(
            checkout.absolute_url("../../b/c.git", "https://example.org/a/top/"),
            "https://example.org/b/c.git",
        )
        self.assertEqual(checkout.absolute_url("git@example.org:c", "/top"), "git@example.org:c")
