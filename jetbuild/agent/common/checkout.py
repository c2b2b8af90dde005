"""A shallow git checkout with its submodules, fetched in parallel. A second try resumes the first."""

import hashlib
import os
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any  # noqa: F401

from . import files, logins, protocol
from .calls import answers
from .context import Context, is_network_fault
from .failure import Failure
from .shapes import Source

PARALLEL_FETCHES = 4


def _settings(url: str) -> "dict[str, str]":
    return {
        "GIT_TERMINAL_PROMPT": "0",  # a deleted repository asks for a user name
        "GIT_ALLOW_PROTOCOL": "https:http:git:ssh" + (":file" if url.startswith(("/", "file:")) else ""),
        "GIT_SSH_COMMAND": "ssh -o BatchMode=yes",
        "GIT_HTTP_LOW_SPEED_LIMIT": "100",
        "GIT_HTTP_LOW_SPEED_TIME": "120",
    }


@answers(protocol.list_revision)
def listing(url: str, revision: str) -> str:
    """What the server says that a branch or tag is."""
    git, login = logins.for_git(url)
    argv = ["timeout", "60", *git, "ls-remote", "--", logins.bare(url), revision, revision + "^{}"]
    return Context(lambda _: None, dict(os.environ)).run(argv, env=dict(_settings(url), **login), quiet=True)


class Checkout:
    def __init__(self, context: Context, top: str, source: Source) -> None:
        self.context, self.top, self.source = context, top, source
        self.url = source["git"] or ""
        self.env = _settings(self.url)

    def run(self) -> str:
        """Give the commit that was checked out."""
        url, tag, pinned = self.url, self.source["tag"], self.source["commit"]
        commit = self._check_out("", url, tag or pinned or "HEAD")
        if pinned and not commit.startswith(pinned):
            for folder in (self.top, self.top + ".git"):
                files.remove(folder)
            raise Failure(
                "{} of {} is commit {}, but {} is pinned.".format(tag, logins.bare(url), commit, pinned),
                "The tag was moved, or this is another repository. Check it, then correct the profile.",
            )
        waiting = self._submodules("", url)
        with ThreadPoolExecutor(PARALLEL_FETCHES) as pool:
            while waiting:
                list(pool.map(lambda module: self._check_out(*module), waiting))
                waiting = [inner for path, url, _ in waiting for inner in self._submodules(path, url)]
        return commit

    def _git(self, path: str, *arguments: str) -> str:
        return self.context.run(
            ["git", *arguments], cwd=os.path.join(self.top, path), env=self.env, quiet=True
        )

    def _check_out(self, path: str, url: str, revision: str) -> str:
        if not files.lies_in(self.top, os.path.join(path, ".git")):
            raise Failure(
                "The submodule {} lies behind a link.".format(path), "Leave it out with `skip_submodules`."
            )
        folder = os.path.join(self.top, path)
        # Beside the tree, so that a clean one needs no second download.
        objects = os.path.join(self.top + ".git", hashlib.sha256(os.fsencode(path)).hexdigest()[:16])
        done = objects + "/jetbuild-done"
        files.fresh_dir(folder)
        if not files.read(done):
            files.remove(objects)
        os.makedirs(os.path.dirname(objects), exist_ok=True)
        self._git(path, "init", "-q", "--separate-git-dir", objects)
        if files.read(done):
            self._git(path, "checkout", "-q", "--force", "--detach", files.read(done), "--")
        else:
            self._fetch(folder, url, revision)
            files.sync_disk(folder)
            files.write(done, self._git(path, "rev-parse", "HEAD").strip())
        return files.read(done)

    def _fetch(self, folder: str, url: str, revision: str) -> None:
        (git, login), url = logins.for_git(url), logins.bare(url)
        options = {"cwd": folder, "env": dict(self.env, **login)}  # type: dict[str, Any]
        failure = Failure(
            "Could not fetch {} from {}.".format(revision, url),
            "Check the network. For a dead submodule, set `submodule_urls` or `skip_submodules`.",
        )
        # A server that will not give a bare commit just hangs up, which is no reason to ask again.
        is_commit = re.fullmatch("[0-9a-f]{7,40}", revision)
        fetch = self.context.attempt if is_commit else self.context.persist  # type: Any
        shallow = fetch([*git, "fetch", "-q", "--depth=1", "--", url, revision], **options)
        if not shallow.code:
            revision = "FETCH_HEAD"
        elif not is_commit and (is_network_fault(shallow) or "find remote ref" in shallow.output):
            raise failure  # the whole history, a gigabyte for torch, would not help
        else:
            branches = "+refs/heads/*:refs/remotes/origin/*"
            self.context.fetch([*git, "fetch", "-q", "--tags", "--", url, branches], failure, **options)
        self.context.run(["git", "checkout", "-q", "--detach", revision, "--"], failure, **options)

    def _submodules(self, parent: str, parent_url: str) -> "list[tuple[str, str, str]]":
        if not files.read(os.path.join(self.top, parent, ".gitmodules")).strip():
            return []
        entries = self._git(parent, "config", "-z", "-f", ".gitmodules", "--list").split("\0")
        settings = {key: value for key, _, value in (entry.partition("\n") for entry in entries)}
        urls = {
            path: settings.get(key[:-4] + "url") for key, path in settings.items() if key.endswith(".path")
        }
        found = []
        for entry in self._git(parent, "ls-tree", "-rz", "HEAD").split("\0"):
            if entry.startswith("160000 "):
                details, inner = entry.split("\t", 1)
                path = os.path.join(parent, inner)
                url = self.source["submodule_urls"].get(path) or urls.get(inner)
                if url and path not in self.source["skip_submodules"]:
                    found.append((path, absolute_url(url, parent_url), details.split()[2]))
        return found


def absolute_url(url: str, parent: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    parts = parent.rstrip("/").split("/")
    for part in url.split("/"):
        parts = parts[:-1] if part == ".." else parts if part == "." else [*parts, part]
    return "/".join(parts)
