"""What was fetched for boards, remembered so that it is fetched once."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
lazy import urllib.request
lazy from http.client import HTTPException

from jetbuild.agent.common import logins
from jetbuild.agent.common.failure import Failure
from jetbuild.agent.common.files import read_json, write_json
from jetbuild.config.recipe import Package, Recipe
from jetbuild.errors import JetbuildError
from jetbuild.paths import store_dir
from jetbuild.steps import source
from jetbuild.steps.model import digest
from jetbuild.store import files, folders
from jetbuild.store.exclusive import exclusive
from jetbuild.transport.passwords import environment_without_passwords
lazy from jetbuild.agent.common.checkout import Checkout
lazy from jetbuild.agent.common.context import Context

TIMEOUT_SECONDS = 120


def _record(name: object) -> Path:
    return store_dir() / "downloads" / f"{digest(name)}.json"


def remember(name: object, hashes: dict[str, str]) -> None:
    write_json(str(_record(name)), {"format": 1, "name": name, "files": hashes})


def recall(name: object) -> list[Path]:
    """The sound files remembered under `name`."""
    hashes = read_json(str(_record(name))).get("files", {})
    return [path for file, sha256 in hashes.items() if (path := files.find(sha256, file))]


def _once(name: object, fetch: Callable[[], Path], sha256: str | None = None) -> Path:
    with exclusive(_record(name).with_suffix(".lock")):
        if found := [path for path in recall(name) if sha256 in (None, path.parent.name)]:
            return found[0]
        path = fetch()
        remember(name, {path.name: path.parent.name})
        return path


def open_url(url: str, may_go_to: Callable[[str], bool] = lambda url: True) -> Any:
    """A login in the address is not sent on after a redirect. Raises OSError, as urllib does."""

    class Redirects(urllib.request.HTTPRedirectHandler):
        def redirect_request(self, *details: Any) -> urllib.request.Request | None:
            return super().redirect_request(*details) if may_go_to(details[-1]) else None

    request = urllib.request.Request(logins.bare(url))
    if header := logins.authorization(url):
        request.add_unredirected_header("Authorization", header)
    return urllib.request.build_opener(Redirects).open(request, timeout=TIMEOUT_SECONDS)


def from_url(url: str, sha256: str | None = None, opener: Callable[[str], Any] = open_url) -> Path:
    """Only for addresses whose content never changes."""

    def fetch() -> Path:
        with opener(url) as response, files.scratch_file() as file:
            shutil.copyfileobj(response, file, 1 << 20)
            if getattr(response, "length", 0):
                raise ConnectionError("the download was cut short")
            return files.keep(file, "download", sha256)

    return _once([digest(logins.bare(url)), sha256], fetch, sha256)


def with_archive(recipe: Recipe) -> Package:
    """The package with its source, submodules and all, in a tarball on this machine."""
    package, place = recipe.package, recipe.package.source
    if package.archive or not (place.git or place.url):
        return package

    def check_out() -> Path:
        context = Context(lambda _: None, environment_without_passwords())
        with files.scratch_folder() as folder:
            Checkout(context, str(folder / "src"), source.for_agent(recipe)).run()
            return folders.pack(folder / "src", is_users=False)

    try:
        path = from_url(place.url, place.sha256) if place.url else _once(source.identity(recipe), check_out)
    except (Failure, OSError, ValueError, HTTPException) as error:
        failure = Failure.of(error)
        raise JetbuildError(
            f"This machine could not fetch {recipe.title}: {failure.cause}", failure.fix
        ) from None
    return replace(package, archive=path, archive_sha256=path.parent.name)
