"""Read a folder of JetPack's downloads, and plan their installation on a board."""

from functools import cache
from pathlib import Path

from jetbuild.board.facts import Facts
from jetbuild.config.user_files import user_path
from jetbuild.errors import BadInput
from jetbuild.plan import cuda_debs
from jetbuild.plan.model import Plan
from jetbuild.steps import cuda
from jetbuild.steps.cuda import Deb
from jetbuild.steps.model import Upload, digest
from jetbuild.store import files

_EXPECTED = "Give --debs the folder, on this machine, with JetPack's cuda-repo-l4t-*.deb and libcudnn*.deb."

# Gigabytes, and the same for every board.
_sha256 = cache(files.sha256_of)


class Folder:
    def __init__(self, place: str | None) -> None:
        if not place:
            raise BadInput("No folder was named.", _EXPECTED)
        self.path = user_path(place)
        try:
            found = [
                cuda_debs.recognise(file.name, file.stat().st_size)
                for file in sorted(self.path.iterdir())
                if file.is_file()
            ]
        except OSError as error:
            raise BadInput(f"Cannot read {place}: {error.strerror}.", _EXPECTED) from None
        self.debs = [deb for deb in found if deb]
        if not self.debs:
            raise BadInput(f"{place} has no CUDA or cuDNN package under the name NVIDIA gave it.", _EXPECTED)

    def plan(self, facts: Facts, force: bool) -> Plan:
        choice = cuda_debs.choose(facts, self.debs)
        # The same while a job is half done, so that a second run attaches to it.
        key = digest(["cuda", [deb.name for deb in self.debs]])
        refusals = [refusal for refusal in choice.refusals if not (force and refusal.forceable)]
        if refusals or not choice.debs or not choice.release:
            return Plan(facts, "cuda", key, [], refusals=refusals)
        steps = []
        if choice.cuda:
            script = self._upload(facts, cuda.SCRIPT) if (self.path / cuda.SCRIPT).is_file() else None
            steps.append(cuda.cuda_step(choice.release, self._package(facts, choice.cuda), script))
        cudnn = next(iter(choice.cudnn), None)
        if cudnn:
            uploads = [self._package(facts, deb) for deb in choice.cudnn]
            steps.append(cuda.cudnn_step(choice.release, cudnn, uploads))
        steps.append(cuda.confirm_step(facts, choice.release, bool(cudnn or facts.cudnn)))
        if environment := cuda.environment_step(facts, cudnn):
            steps.append(environment)
        return Plan(facts, "cuda", key, steps, notes=[f"Forced: {each.reason}" for each in choice.refusals])

    def _package(self, facts: Facts, deb: Deb) -> Upload:
        if not _is_whole(self.path / deb.name, deb.size):
            raise BadInput(f"{deb.name} is cut short, or is not a Debian package.", "Download it again.")
        return self._upload(facts, deb.name)

    def _upload(self, facts: Facts, name: str) -> Upload:
        return Upload(self.path / name, f"{cuda.upload_folder(facts)}/{name}", _sha256(self.path / name))


def _is_whole(path: Path, size: int) -> bool:
    """A .deb is an ar archive of at least three members, each after a header of 60 bytes."""
    with path.open("rb") as file:
        if file.read(8) != b"!<arch>\n":
            return False
        for _ in range(3):
            length = file.read(60)[48:58].strip()
            if not length.isdigit() or file.tell() + int(length) > size:
                return False
            file.seek(int(length) + int(length) % 2, 1)
    return True
