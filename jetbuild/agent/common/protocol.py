"""Every call that the workstation can make of the agent, with its arguments and its result."""

from typing import Any

from .calls import declare
from .shapes import Build, Checks, JobSpec, Patch, Pin, PipSetup, Source, Wanted


# Looking at a board.
@declare("facts.probe")
def probe(python: "str | None", work_dir: "str | None", thorough: bool) -> "dict[str, Any]": ...


@declare("facts.checkup")
def check_up(
    python: str,
    user_base: "str | None",
    shell_python: "str | None",
    tasks: "list[Checks]",
    coming: "list[str]",
    record: bool,
) -> "dict[str, Any]": ...


@declare("actions.apt")
def preview_debs(packages: "list[str]") -> "dict[str, tuple[str, str]]": ...


@declare("common.checkout")
def list_revision(url: str, revision: str) -> str: ...


@declare("actions.clean")
def survey_disk(work: str, pythons: "list[str]", packages: bool) -> "dict[str, dict[str, int]]": ...


# Jobs. The calls that answer None write their own output.
@declare("job.launch")
def start_job(spec: JobSpec) -> "str | None": ...


@declare("job.records")
def current_job() -> "dict[str, Any] | None": ...


@declare("job.records")
def job_status(job: str) -> "dict[str, Any]": ...


@declare("job.records")
def follow_job(job: str) -> None: ...


@declare("job.records")
def send_log(job: str, offset: int = 0, wait: bool = False, last_step: bool = False) -> None: ...


@declare("job.records")
def send_table(job: str, name: str) -> None: ...


@declare("job.records")
def cancel_job() -> "dict[str, Any]": ...


@declare("governor.helpers")
def offer_helpers(port: int, token: str, countersign: str) -> None: ...


@declare("governor.helpers")
def withdraw_helpers(token: str) -> None: ...


# Files.
@declare("job.transfer")
def lacking_files(hashes: "dict[str, str]") -> "list[str]": ...


@declare("job.transfer")
def receive_files(uploads: "list[tuple[str, int, str]]", work: str) -> None: ...


@declare("job.transfer")
def send_file(path: str) -> None: ...


@declare("job.transfer")
def read_json(path: str) -> "dict[str, Any]": ...


@declare("job.transfer")
def remove_file(path: str) -> None: ...


# The actions of a job. A `note` in a result is shown to the user. First, the board's own settings.
@declare("actions.clocks", root=True)
def raise_clocks(mode: "int | None", script: "str | None", user: str, keep: bool) -> "dict[str, str]": ...


@declare("actions.clocks", root=True)
def shift_time(seconds: float) -> None: ...


@declare("actions.swap", root=True)
def enable_swap(path: str, size_mb: int, keep: bool) -> "dict[str, object]": ...


@declare("recovery.journal", root=True)
def undo_changes(everything: bool = False) -> None: ...


@declare("actions.shell_profile")
def write_login_block(paths: "list[str]", lines: "list[str]") -> None: ...


# apt and CUDA. Files are given by path, each with its sha256.
@declare("actions.apt", root=True)
def install_debs(packages: "list[str]", again: bool = False) -> None: ...


@declare("actions.apt", root=True)
def install_deb_files(debs: "dict[str, str]") -> None: ...


@declare("actions.gather", root=True)
def upgrade_debs(packages: "list[str]") -> None: ...


@declare("actions.gather", root=True)
def install_locked_debs(exact: "dict[str, str]", loose: "dict[str, str]", names: "list[str]") -> None: ...


@declare("actions.cuda", root=True)
def install_toolkit(
    repository: "dict[str, str]", packages: "list[str]", release: str, script: "dict[str, str]"
) -> None: ...


@declare("actions.cuda", root=True)
def install_from_repository(repository: "dict[str, str]", packages: "list[str]") -> None: ...


@declare("actions.cuda", root=True)
def register_libraries() -> None: ...


@declare("actions.cuda")
def confirm_cuda(release: str, with_cudnn: bool) -> "dict[str, str]": ...


# Making a wheel.
@declare("actions.pip")
def get_build_packages(setup: PipSetup, folder: str, requirements: "list[str]") -> None: ...


@declare("actions.pip")
def get_cmake(setup: PipSetup, folder: str, pin: Pin) -> None: ...


@declare("actions.pip")
def get_ccache(setup: PipSetup, folder: str, pin: Pin) -> None: ...


@declare("actions.gpu")
def check_gpu(nvcc: str, arch: str, compiler: str, in_video_group: bool) -> None: ...


@declare("actions.source")
def fetch_source(tree: str, identity: str, source: Source, archive: "str | None") -> None: ...


@declare("job.prefetch")
def start_early(action: "dict[str, Any]") -> None: ...


@declare("job.prefetch")
def finish_early(action: "dict[str, Any]") -> None: ...


@declare("actions.patcher")
def apply_patches(tree: str, identity: str, patches: "list[Patch]") -> None: ...


@declare("actions.build")
def build_wheel(build: Build) -> "dict[str, str]": ...


# Installing it. The actions that follow `stage_wheel` take its files.
@declare("actions.requirements")
def fetch_requirements(setup: PipSetup, needs: Wanted) -> "list[str]": ...


@declare("actions.installer")
def stage_wheel(
    setup: PipSetup, output: str, stamp: "dict[str, Any] | None", needs: Wanted, task: Checks
) -> "dict[str, str]": ...


@declare("actions.installer")
def keep_edits(setup: PipSetup) -> "dict[str, str]": ...


@declare("actions.installer")
def install_for_user(setup: PipSetup, user_site: bool) -> None: ...


@declare("actions.installer", root=True)
def install_system_wide(setup: PipSetup, key: str) -> None: ...


@declare("actions.installer")
def remove_user_copies(setup: PipSetup) -> None: ...


@declare("actions.verifier")
def verify(
    python: str, shell_python: "str | None", task: Checks, key: "str | None", output: "str | None"
) -> "dict[str, str]": ...


@declare("actions.gather")
def gather(
    setup: PipSetup, requirements: "list[str]", debs: "list[str]", renew: bool, exact: bool, report: str
) -> None: ...


# Cleaning.
@declare("actions.clean")
def remove_own_files(paths: "list[str]") -> None: ...


@declare("actions.clean", root=True)
def remove_system_files(kind: str, paths: "list[str]") -> None: ...


@declare("actions.clean", root=True)
def empty_apt_cache() -> None: ...


@declare("actions.unused", root=True)
def remove_unused_debs(packages: "list[str]") -> None: ...
