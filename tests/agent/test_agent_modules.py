"""The agent needs nothing but the standard library of whichever Python runs this."""

import ast
import glob
import importlib
import inspect
import os
import subprocess
import sys
import tempfile
import unittest

from jetbuild import agent
from jetbuild.agent.common import calls, files, protocol
from jetbuild.agent.recovery import journal
from jetbuild.agent.runtime import dispatch

PATHS = sorted(glob.glob(os.path.join(os.path.dirname(agent.__file__), "*", "*.py")))


class Modules(unittest.TestCase):
    def test_each_imports_and_uses_nothing_else_of_jetbuild(self):
        self.assertTrue(PATHS)
        for path in PATHS:
            with self.subTest(path):
                importlib.import_module("jetbuild.agent." + ".".join(path[:-3].split("/")[-2:]))
                for node in ast.walk(ast.parse(files.read(path))):
                    if isinstance(node, ast.ImportFrom):
                        self.assertLessEqual(node.level, 2)
                        self.assertFalse((node.module or "").startswith("jetbuild"))

    def test_the_modules_copied_for_boot_are_enough(self):
        with tempfile.TemporaryDirectory() as folder:
            for name in journal.BOOT_MODULES:
                path = "{}/agent/{}.py".format(folder, name.replace(".", "/"))
                files.write(path, dispatch.source_of(name), durable=False)
            files.write(folder + "/__main__.py", "from agent.actions import clocks, swap\nprint('ok')")
            self.assertEqual(subprocess.check_output([sys.executable, "-IB", folder]), b"ok\n")

    def test_each_call_is_answered_by_a_function_that_takes_its_arguments(self):
        self.assertGreater(len(calls.MODULES), 40)
        for name in calls.MODULES:
            with self.subTest(name):
                declared = inspect.signature(getattr(protocol, name)().signature).parameters
                taken = inspect.signature(dispatch.find(name)).parameters
                self.assertEqual(
                    [(each.name, each.default) for each in declared.values()],
                    [(each.name, each.default) for each in taken.values() if each.name != "context"],
                )
