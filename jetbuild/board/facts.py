"""What one board is like. Everything here came from the board, and is validated as such."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, OnErrorOmit, StringConstraints, field_validator

from jetbuild.agent.common.shapes import Checks
from jetbuild.board import jetpacks
from jetbuild.board.modules import MODULES
from jetbuild.config.names import Digest, Name, WheelName
from jetbuild.config.profile import AptName
from jetbuild.config.versions import minor

Dotted = Annotated[str, StringConstraints(pattern=r"^[0-9]+(\.[0-9]+)*$", max_length=30)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, defer_build=True)

    @field_validator("*")
    @classmethod
    def _can_be_reckoned_with(cls, value: object) -> object:
        if isinstance(value, int | float) and not abs(value) < 2**63:
            raise ValueError("the number is out of range")
        return value


class Receipt(Record):
    """An install of ours. It says when the checks last passed; only running them says that they pass."""

    key: Digest
    sha256: Digest
    system_wide: bool
    task: Checks
    passed: float | None = Field(None, ge=0, lt=1e11)
    intact: bool = True  # as far as a quick look at its files can tell


class Python(Record):
    path: str
    version: Dotted
    user_site: str = ""
    own_environment: bool = False  # a virtualenv, pyenv or conda Python that the user can write to
    isolated: bool = False  # a virtualenv
    packages: dict[str, str] = {}
    requires: dict[str, list[str]] = Field({}, repr=False)
    ours: list[str] = []  # those that jetbuild installed, requirements included
    receipts: dict[str, Receipt] = {}
    torch_build: Digest | None = None  # tells apart the builds of a torch that is not ours

    @property
    def minor(self) -> str:
        return minor(self.version)


class Cudnn(Record):
    version: Dotted
    include_dir: str
    lib_dir: str


class PowerMode(Record):
    id: int
    name: str
    cores: int
    cpu_khz: int
    gpu_mask: str  # modes that differ here need a reboot between them


class Mount(Record):
    path: str
    kind: str
    free_mb: int
    noexec: bool = False


class WheelStamp(Record):
    file: WheelName
    sha256: Digest
    compiler: str = Field("", max_length=500)
    commit: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{1,64}$")] | None = None
    verified: bool = False
    skipped_checks: list[str] = Field([], max_length=1000)  # those that need a GPU, under --no-gpu-check


class ToolStamp(Record):
    files: dict[WheelName, Digest]


class Work(Record):
    path: str
    real_path: str
    free_mb: int
    writable: bool = True
    open_to_others: str | None = None  # a folder on the way that another user can change
    files: list[str] = []
    # A faulty stamp costs its folder, not the board.
    tools: dict[str, OnErrorOmit[ToolStamp]] = {}
    trees: dict[str, dict[str, Any]] = {}
    wheels: dict[str, OnErrorOmit[WheelStamp]] = {}


class ChangeDetails(Record):
    mode: int | None = None  # the power mode to go back to


class Change(Record):
    keep: bool
    details: ChangeDetails = ChangeDetails()


class StepStatus(Record):
    name: str
    title: str
    started: float | None = None
    ended: float | None = None
    note: str | None = None
    fails_alike: bool = False


class Problem(Record):
    cause: str
    fix: str = ""


class Checkup(Record):
    """What is wrong with what we installed, by distribution."""

    changed: dict[str, str] = {}  # the first file that is gone or changed
    problems: dict[str, str] = {}  # the checks that fail
    hidden: dict[str, Problem] = {}  # it works, but not in the user's login shell
    debs: list[AptName] = []  # those whose libraries are gone or changed
    obstacles: list[Problem] = []  # what would hide a package that is yet to be installed


class OthersJob(Record):
    user: str
    title: str


class JobStatus(Record):
    format: Literal[1]
    id: Annotated[str, StringConstraints(pattern=r"^[0-9]{1,18}$")]
    key: str
    title: str
    state: Literal["running", "done", "failed", "cancelled", "interrupted"]
    started: float
    ended: float | None = None
    steps: list[StepStatus]
    error: Problem | None = None
    delay: str | None = None  # what the step last had to wait for, or repair
    paused: str | None = None  # why the job stands still, for as long as it does
    fraction: float | None = None
    eta_seconds: int | None = None
    compiles: int | None = None
    memory_mb: int
    used_mb: int | None = None
    peak_memory_mb: int
    swap_mb: int | None = None
    celsius: float | None = None

    @property
    def step(self) -> StepStatus | None:
        return next((step for step in reversed(self.steps) if step.started), None)


class Facts(Record):
    host: str
    model: str = ""
    module: str | None
    l4t: str | None
    os: Name
    arch: Name
    cuda: Dotted | None
    cuda_home: str | None
    cudnn: Cudnn | None
    gcc: Dotted | None
    cmake: Dotted | None
    cores: int
    memory_mb: int
    kernel_can_swap: bool = True
    disk_swap_mb: int = 0
    own_swap_mb: int = 0  # the part of it that jetbuild added
    power_modes: list[PowerMode] = []
    power_mode: int | None = None
    default_power_mode: int | None = None
    clock_script: str | None = None
    clock_skew: float = 0  # seconds that the board is ahead of the workstation
    year: int | None = None
    user: str
    home: str
    groups: list[str] = []
    user_base: str | None = None  # PYTHONUSERBASE in the login shell
    login_files: dict[str, str] = Field({}, repr=False)  # the texts of those that the user may write
    boot_id: str = ""  # the same for every name and login of one board
    network_settings: dict[str, str] = Field({}, repr=False)  # proxies, which may hold passwords
    has_route: bool = True
    debs: dict[str, str] = {}  # each installed package's version; empty for a name that one provides
    own_debs: dict[str, str] = {}  # the versions that jetbuild installed
    held_debs: list[str] = []
    pythons: dict[str, Python | None] = Field(min_length=1)
    work: Work
    mounts: list[Mount] = []
    changes: dict[str, Change] = {}
    job: JobStatus | None = None
    others_job: OthersJob | None = None
    checkup: Checkup = Checkup()

    @property
    def gpu(self) -> str | None:
        return MODULES[self.module].gpu_arch if self.module else None

    @property
    def jetpack(self) -> str | None:
        """L4T alone can mean two JetPacks; cuDNN then tells them apart."""
        releases = jetpacks.for_l4t(self.l4t or "")
        exact = [release for release in releases if self.cudnn and release.cudnn == self.cudnn.version]
        return next((release.version for release in exact + releases), None)

    @property
    def may_reach_internet(self) -> bool:
        return self.has_route or any(
            n.lower() in ("http_proxy", "https_proxy") for n in self.network_settings
        )

    def is_own_deb(self, name: str) -> bool:
        return name in self.own_debs and self.own_debs[name] == self.debs.get(name)

    def mount_of(self, path: str) -> Mount | None:
        above = [mount for mount in self.mounts if f"{path}/".startswith(mount.path.rstrip("/") + "/")]
        return max(above, key=lambda mount: len(mount.path), default=None)

    def summary(self) -> dict[str, Any]:
        shown = "host module model l4t os arch cuda gcc cmake cores memory_mb disk_swap_mb power_mode"
        python = next(iter(self.pythons.values()))
        return {name: getattr(self, name) for name in shown.split()} | {
            "jetpack": self.jetpack,
            "gpu": self.gpu,
            "cudnn": self.cudnn and self.cudnn.version,
            "python": python and python.version,
            "torch": python and python.packages.get("torch"),
            "free_disk_mb": self.work.free_mb,
        }
