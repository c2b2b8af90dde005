"""What was fetched for boards, remembered so that it is fetched once."""

import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from jetbuild.agent.checkout import Checkout
from jetbuild.agent.context import Context
from jetbuild.agent.failure import Failure
from jetbuild.agent.files import read_json, write_json
from jetbuild.config.recipe import Package, Recipe
from jetbuild.errors import JetbuildError
from jetbuild.paths import store_dir
from jetbuild.steps import source
from jetbuild.steps.model import digest
from jetbuild.store import files, sources
from jetbuild.store.exclusive import exclusive

TIMEOUT_SECONDS = 120


def _record(name: object) -> Path:
    return store_dir() / "downloads" / f"{digest(name)}.json"


def remember(name: object, hashes: dict[str, str]) -> None:
    write_json(str(_record(name)), {"format": 1, "name": name, "files": hashes})


def recall(name: object) -> list[Path]:
    """The sound files remembered under `name`."""
    hashes = read_json(str(_record(name))).get("files", {})
    return [path for file, sha256 in hashes.items() if (path := files.find(sha256, file))]


def _once(name: object, fetch: Callable[[], Path]) -> Path:
    with exclusive(_record(name).with_suffix(".lock")):
        if found := recall(name):
            return found[0]
        path = fetch()
        remember(name, {path.name: path.parent.name})
        return path


def from_url(url: str, sha256: str | None = None) -> Path:
    """Only for addresses whose content never changes. Raises OSError, as urllib does."""

    def fetch() -> Path:
        import urllib.request

        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, files.scratch_file() as file:
            shutil.copyfileobj(response, file, 1 << 20)
            if getattr(response, "length", 0):
                raise ConnectionError("the download was cut short")
            return files.keep(file, "download", sha256)

    return _once([digest(url), sha256], fetch)  # hashed, since an address may hold a password


def with_archive(recipe: Recipe) -> Package:
    """The package with its source, submodules and all, in a tarball on this machine."""
    package, place = recipe.package, recipe.package.source
    if package.archive or not (place.git or place.url):
        return package

    def check_out() -> Path:
        (store_dir() / "tmp").mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=store_dir() / "tmp") as folder:
            Checkout(
                Context(lambda _: None, dict(os.environ)), f"{folder}/src", source.as_arguments(recipe)
            ).run()
            return sources.pack(Path(folder) / "src")[0]

    try:
        path = from_url(place.url, place.sha256) if place.url else _once(source.identity(recipe), check_out)
    except (Failure, OSError) as error:
        failure = Failure.of(error)
        raise JetbuildError(
            f"This machine could not fetch {recipe.title}: {failure.cause}", failure.fix
        ) from None
    return replace(package, archive=path, archive_sha256=path.parent.name)
