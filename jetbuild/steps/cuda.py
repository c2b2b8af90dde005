"""CUDA and cuDNN from JetPack's .deb files."""

from dataclasses import dataclass

from jetbuild.agent.common import protocol
from jetbuild.board.facts import Cudnn, Facts
from jetbuild.steps import cudnn_env
from jetbuild.steps.model import Step, Upload

SCRIPT = "cuda-l4t.sh"


@dataclass(frozen=True)
class Deb:
    name: str
    size: int
    kind: str
    version: str
    arch: str
    built_for: str | None  # the CUDA release, where the name tells it

    @property
    def package(self) -> str:
        return self.name.split("_")[0]


def toolkit(release: str) -> str:
    return "cuda-toolkit-" + release.replace(".", "-")


def upload_folder(facts: Facts) -> str:
    return f"{facts.work.path}/debs"


def cuda_step(release: str, repository: Upload, script: Upload | None) -> Step:
    action = protocol.install_toolkit(
        _hashes(repository), [toolkit(release)], release, script=_hashes(script) if script else {}
    )
    title = f"CUDA {release} from {repository.file.name}" + f", with {SCRIPT}" * bool(script)
    uploads = [repository, script] if script else [repository]
    return Step("cuda", title, [action], uploads, downloads=True)


def cudnn_step(release: str, deb: Deb, uploads: list[Upload]) -> Step:
    if deb.kind == "cudnn-repo":
        major = int(deb.version.split(".")[0])
        suffix = f"-cuda-{release.split('.')[0]}" if major >= 9 else ""
        packages = [f"libcudnn{major}{suffix}", f"libcudnn{major}-dev{suffix}"]
        action = protocol.install_from_repository(_hashes(*uploads), packages)
    else:
        action = protocol.install_deb_files(_hashes(*uploads))
    return Step("cudnn", f"cuDNN {deb.version} from {deb.name}", [action], uploads, downloads=True)


def confirm_step(facts: Facts, release: str, with_cudnn: bool) -> Step:
    return Step(
        "confirm",
        "nvcc -V and ldconfig -p",
        [
            protocol.register_libraries(),
            protocol.confirm_cuda(release, with_cudnn),
            protocol.remove_own_files([upload_folder(facts)]),
        ],
    )


def environment_step(facts: Facts, cudnn: Deb | None) -> Step | None:
    """`cudnn-env`, for the board as it will be."""
    after: dict[str, object] = {"cuda_home": "/usr/local/cuda"}
    if cudnn:
        libraries = f"/usr/lib/{facts.arch}-linux-gnu"
        after["cudnn"] = Cudnn(version=cudnn.version, include_dir="/usr/include", lib_dir=libraries)
    return cudnn_env.step(facts.model_copy(update=after))


def _hashes(*uploads: Upload) -> dict[str, str]:
    return {upload.destination: upload.sha256 for upload in uploads}
