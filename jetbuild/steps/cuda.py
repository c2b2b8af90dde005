"""CUDA and cuDNN from JetPack's .deb files."""

from dataclasses import dataclass

from jetbuild.board.facts import Cudnn, Facts
from jetbuild.steps import cudnn_env
from jetbuild.steps.model import Action, Step, Upload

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
    arguments = {
        "repository": _hashes(repository),
        "packages": [toolkit(release)],
        "release": release,
        "script": _hashes(script) if script else {},
    }
    title = f"CUDA {release} from {repository.file.name}" + f", with {SCRIPT}" * bool(script)
    uploads = [repository, script] if script else [repository]
    return Step("cuda", title, [Action("cuda.install_toolkit", arguments, root=True)], uploads)


def cudnn_step(release: str, deb: Deb, uploads: list[Upload]) -> Step:
    if deb.kind == "cudnn-repo":
        major = int(deb.version.split(".")[0])
        suffix = f"-cuda-{release.split('.')[0]}" if major >= 9 else ""
        packages = [f"libcudnn{major}{suffix}", f"libcudnn{major}-dev{suffix}"]
        action = Action("cuda.install_from", {"repository": _hashes(*uploads), "packages": packages}, True)
    else:
        action = Action("apt.install_files", {"debs": _hashes(*uploads)}, root=True)
    return Step("cudnn", f"cuDNN {deb.version} from {deb.name}", [action], uploads)


def confirm_step(facts: Facts, release: str, with_cudnn: bool) -> Step:
    return Step(
        "confirm",
        "nvcc -V and ldconfig -p",
        [
            Action("cuda.register_libraries", {}, root=True),
            Action("cuda.confirm", {"release": release, "with_cudnn": with_cudnn}),
            Action("reclaim.remove_own", {"paths": [upload_folder(facts)]}),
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
