"""Find the commit that a profile's tag names today, since a tag can move."""

from contextlib import suppress
from dataclasses import replace

from jetbuild.agent.common import logins, protocol
from jetbuild.agent.common.files import read_json, write_json
from jetbuild.config.recipe import Package
from jetbuild.errors import BadInput, JetbuildError, NotAuthorised, Unreachable
from jetbuild.paths import state_dir
from jetbuild.steps.model import digest
from jetbuild.store import sources
lazy from jetbuild.job.remote import Board


def resolved(package: Package, board: Board | None) -> Package:
    """The releases that shipped profiles name stay put, so planning for them needs no network."""
    url, tag = package.source.git, package.source.tag
    if not url or not tag or package.source.commit or package.release:
        return package
    note = str(state_dir() / "tags" / f"{digest([logins.bare(url), tag])}.json")
    # The board fetches, so a path is first of all one of its own.
    ways = [_on_board, _here] if url.startswith(("/", "file:")) else [_here, _on_board]
    if commit := next(filter(None, (way(board, url, tag) for way in ways)), None):
        write_json(note, {"commit": commit}, durable=False)
    commit = commit or read_json(note).get("commit")
    if board and not commit:
        raise BadInput(
            f"Neither this machine nor the board finds {tag!r} in {logins.bare(url)}.",
            "Check the address and the tag, or pin `source.commit` in the profile.",
        )
    return replace(package, tag_commit=commit)


def _here(board: Board | None, url: str, tag: str) -> str | None:
    with suppress(BadInput):
        return sources.commit_of(url, tag)
    return None


def _on_board(board: Board | None, url: str, tag: str) -> str | None:
    try:
        return sources.commit_in(board.call(protocol.list_revision(url, tag)), tag) if board else None
    except Unreachable, NotAuthorised:
        raise
    except JetbuildError:
        return None
