"""The agent needs nothing but the standard library of whichever Python runs this."""

import ast
import glob
import importlib
import os
import subprocess
import sys
import tempfile
import unittest

from jetbuild import agent
from jetbuild.agent import changes, dispatch, files

PATHS = sorted(glob.glob(os.path.join(os.path.dirname(agent.__file__), "*.py")))


class Modules(unittest.TestCase):
    def test_each_imports_and_uses_nothing_else_of_jetbuild(self):
        self.assertTrue(PATHS)
        for path in PATHS:
            with self.subTest(path):
                importlib.import_module("jetbuild.agent." + os.path.basename(path)[:-3])
                for node in ast.walk(ast.parse(files.read(path))):
                    if isinstance(node, ast.ImportFrom):
                        self.assertLessEqual(node.level, 1)
                        self.assertFalse((node.module or "").startswith("jetbuild"))

    def test_the_modules_copied_for_boot_are_enough(self):
        with tempfile.TemporaryDirectory() as folder:
            for name in changes.BOOT_MODULES:
                files.write("{}/agent/{}.py".format(folder, name), dispatch.source_of(name), durable=False)
            files.write(folder + "/__main__.py", "from agent import changes, clocks, swap\nprint('ok')")
            self.assertEqual(subprocess.check_output([sys.executable, "-IB", folder]), b"ok\n")
