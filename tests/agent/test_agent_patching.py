"""Patches, with the real git."""

import os
import tempfile
import unittest

from jetbuild.agent.actions import patcher
from jetbuild.agent.common import files
from jetbuild.agent.common.context import Context
from jetbuild.agent.common.failure import Failure

CHANGE = "--- a/one\n+++ b/one\n@@ -1,2 +1,2 @@\n a\n-b\n+é\n"
ADD = "Why:\n- a bullet\n---\n--- a/one\n+++ b/one\n@@ -1 +1,2 @@\n a\n+b\n"
CREATE = "--- /dev/null\n+++ b/new dir/two\n@@ -0,0 +1 @@\n+new\n"
DELETE = "--- a/one\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-a\n-b\n"
RENAME = "diff --git a/one b/uno\nsimilarity index 100%\nrename from one\nrename to uno\n"
MISFIT = "--- a/one\n+++ b/one\n@@ -1,2 +1,2 @@\n x\n-b\n+c\n"
OUTSIDE = "--- /dev/null\n+++ b/../escaped\n@@ -0,0 +1 @@\n+new\n"
ORIGINAL = {"one": "a\nb\n"}


class Patching(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(suffix=" é")
        self.addCleanup(folder.cleanup)
        self.tree, self.top = folder.name, folder.name + "/src"
        files.write(self.top + "/one", ORIGINAL["one"])

    def apply(self, *texts):
        context = Context(lambda data: None, {"PATH": os.environ["PATH"]})
        patcher.apply(context, self.tree, "wanted", [{"name": "p", "text": text} for text in texts])

    def contents(self):
        paths = [os.path.join(folder, name) for folder, _, names in os.walk(self.top) for name in names]
        return {os.path.relpath(path, self.top): files.read(path) for path in paths}

    def test_every_kind_of_change_can_be_taken_back(self):
        for patches, expected in (
            ([CHANGE, CREATE], {"one": "a\né\n", "new dir/two": "new\n"}),
            ([DELETE], {}),
            ([RENAME], {"uno": "a\nb\n"}),
            ([], ORIGINAL),
        ):
            self.apply(*patches)
            self.assertEqual(self.contents(), expected)

    def test_one_misfit_undoes_all(self):
        for misfit in (MISFIT, OUTSIDE):
            with self.assertRaisesRegex(Failure, "does not fit"):
                self.apply(CREATE, misfit)
            self.assertEqual(self.contents(), ORIGINAL)
            self.assertIsNone(files.read_json(self.tree + "/stamp.json")["patches"])
        self.assertNotIn("escaped", os.listdir(self.tree))

    def test_lines_that_are_there_are_not_added_again(self):
        self.apply(ADD)
        self.assertEqual(self.contents(), ORIGINAL)
