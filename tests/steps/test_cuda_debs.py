"""`cuda --debs`: which files are chosen, and their installation on virtual boards."""

import debs
import pytest

from jetbuild.board.facts import Mount
from jetbuild.board.stock import stock_facts
from jetbuild.config.options import Options
from jetbuild.errors import BadInput
from jetbuild.job.cuda_folder import Folder
from jetbuild.plan import cuda_debs

CUDA_8 = "cuda-repo-l4t-8-0-local_8.0.64-1_arm64.deb"
CUDNN_5 = ["libcudnn5_5.1.10-1+cuda8.0_arm64.deb", "libcudnn5-dev_5.1.10-1+cuda8.0_arm64.deb"]
CUDA_10_0 = "cuda-repo-l4t-10-0-local-10.0.326_1.0-1_arm64.deb"
CUDNN_7 = ["libcudnn7_7.6.3.28-1+cuda10.0_arm64.deb", "libcudnn7-dev_7.6.3.28-1+cuda10.0_arm64.deb"]
CUDA_10_2 = "cuda-repo-l4t-10-2-local_10.2.460-1_arm64.deb"
CUDNN_8 = ["libcudnn8_8.2.1.32-1+cuda10.2_arm64.deb", "libcudnn8-dev_8.2.1.32-1%2Bcuda10.2_arm64.deb"]
CUDA_12 = "cuda-tegra-repo-ubuntu2204-12-6-local_12.6.3-1_arm64.deb"
CUDNN_9 = "cudnn-local-tegra-repo-ubuntu2204-9.3.0_1.0-1_arm64.deb"
OTHERS = [
    "cuda-repo-ubuntu1804-10-2-local-10.2.89-440.40_1.0-1_amd64.deb",
    "cuda-repo-l4t-8-0-local_8.0.84-1_arm64.deb",
    "libcudnn7-doc_7.6.3.28-1+cuda10.0_arm64.deb",
    "libcudnn7_7.5.0.56-1+cuda10.0_arm64.deb",
    "libnvinfer8_8.2.1-1+cuda10.2_arm64.deb",
]


def choose(names, board="tx2", jetpack="4.6", **facts):
    bare = stock_facts(board, jetpack, Options()).model_copy(update={"cuda": None, "cudnn": None} | facts)
    return cuda_debs.choose(bare, [deb for name in names if (deb := cuda_debs.recognise(name, 1 << 30))])


@pytest.mark.parametrize(
    ("board", "jetpack", "expected"),
    [
        ("tx2", "3.0", [CUDA_8, *CUDNN_5]),
        ("nano", "4.3", [CUDA_10_0, *CUDNN_7]),
        ("tx2", "4.6", [CUDA_10_2, *CUDNN_8]),
        ("agx-orin", "6.1", [CUDA_12, CUDNN_9]),
    ],
)
def test_a_board_gets_its_own_jetpack_from_a_folder_of_many(board, jetpack, expected):
    everything = [*OTHERS, CUDA_8, *CUDNN_5, CUDA_10_0, *CUDNN_7, CUDA_10_2, *CUDNN_8, CUDA_12, CUDNN_9]
    choice = choose(everything, board, jetpack)
    assert ([deb.name for deb in choice.debs], choice.refusals) == (expected, [])


@pytest.mark.parametrize(
    ("names", "facts", "reason", "forceable"),
    [
        ([CUDA_10_0, *CUDNN_7], {}, "is CUDA 10.0, and L4T 32.6.1 takes 10.2", True),
        ([CUDA_10_2, *CUDNN_7], {}, "not the cuDNN for CUDA 10.2", True),
        ([CUDA_10_2, CUDNN_9], {}, "not the cuDNN for CUDA 10.2", True),
        ([CUDA_10_2, CUDNN_8[0]], {}, "lacks libcudnn and its -dev", True),
        ([CUDA_10_2], {"cuda": "10.2.300"}, "lacks libcudnn and its -dev", False),
        (CUDNN_8, {}, "no cuda-repo-l4t", False),
        ([CUDA_10_2, *CUDNN_8], {"arch": "x86_64"}, "are for arm64", False),
        ([CUDA_10_2, *CUDNN_8], {"l4t": "99.1.0"}, "not known which CUDA", True),
        ([CUDA_10_2, *CUDNN_8], {"mounts": [Mount(path="/", kind="ext4", free_mb=900)]}, "Too little", True),
    ],
)
def test_what_cannot_work_is_refused(names, facts, reason, forceable):
    [refusal] = choose(names, **facts).refusals
    assert reason in refusal.reason
    assert refusal.forceable == forceable


def test_only_what_is_missing_or_half_installed_is_chosen():
    names = [CUDA_10_2, *CUDNN_8]
    assert not choose(names, cuda="10.2.300").cuda
    assert choose(names, cuda="10.2.300", debs={"cuda-repo-l4t-10-2-local": "10.2.460-1"}).cuda


@pytest.mark.parametrize("words", [[], ["--debs", "absent"], ["--debs", "."]])
def test_a_wrong_folder_is_bad_input(cli, words):
    assert "Give --debs the folder" in cli("cuda", *words, code=2).stderr


def test_a_download_that_was_cut_short_is_found_before_it_is_sent(tmp_path):
    whole = debs.package(tmp_path / "other", "any", "1", {"/file": "text"}).read_bytes()
    (tmp_path / CUDA_10_2).write_bytes(whole[:-10])
    facts = stock_facts("tx2", "4.6", Options()).model_copy(update={"cuda": None})
    with pytest.raises(BadInput, match="cut short"):
        Folder(str(tmp_path)).plan(facts, force=False)


def versions(cli):
    [facts] = cli.json("facts", "--host", "tx2")
    return facts["cuda"], facts["cudnn"]


@pytest.mark.root
def test_jetpack_4_is_installed_once_and_without_a_network(cli, new_board, tmp_path):
    board, folder = new_board(offline=True), debs.jetpack_4(tmp_path / "debs")
    words = ("cuda", "--host", "tx2", "--debs", folder)
    assert "would run cuda: CUDA 10.2" in cli("--dry", *words).stdout
    assert board.ssh("ls -d .cache/jetbuild .local/state /usr/local/cuda*", check=False).stdout == ""

    cli(*words)
    assert versions(cli) == ("10.2.460", "8.2.1")
    assert "release 10.2" in board.ssh("bash -lc 'nvcc -V'").stdout
    assert "libcudart.so.10.2" in board.ssh("/sbin/ldconfig -p").stdout
    assert not (board.root / "home/nvidia/.cache/jetbuild/debs").exists()
    assert "nothing to do" in cli(*words).stdout

    # `clean` empties the repository, and `cuda` can still bring a removed toolkit back.
    cli("clean", "--host", "tx2", "--only", "cuda-repo", "--yes")
    assert not list(board.root.glob("var/cuda-repo-*/*.deb"))
    board.ssh("sudo dpkg -r cuda-toolkit-10-2 cuda-nvcc-10-2")
    cli(*words)
    assert versions(cli) == ("10.2.460", "8.2.1")


@pytest.mark.root
def test_nvidias_script_runs_from_roots_own_copy_and_its_failure_is_mended(cli, new_board, tmp_path):
    board, folder = new_board(jetpack="3.0", offline=True), tmp_path / "debs"
    deb = debs.repository(folder, "cuda-repo-l4t-8-0-local", "8.0.64-1", debs.toolkit(tmp_path, "8.0.64"))
    debs.cudnn(folder, "5.1.10", "8.0")
    (folder / "cuda-l4t.sh").write_text(debs.SCRIPT)
    cli("cuda", "--host", "tx2", "--debs", folder)
    assert versions(cli) == ("8.0.64", "5.1.10")
    assert board.ssh("cat /var/log/cuda-l4t.ran").stdout.split() == ["root", "root", deb.name, "8.0", "8-0"]
    assert "cuda" not in board.ssh("sudo cat .bashrc /root/.bashrc").stdout


@pytest.mark.root
def test_jetpack_6_has_cudnn_in_a_repository_too(cli, new_board, tmp_path):
    new_board(board="agx-orin", jetpack="6.1", offline=True)
    folder = tmp_path / "debs"
    toolkit, cudnn = debs.toolkit(tmp_path, "12.6.68"), debs.cudnn(tmp_path, "9.3.0.75", "12", "-cuda-12")
    debs.repository(folder, "cuda-tegra-repo-ubuntu2204-12-6-local", "12.6.3-1", toolkit, keyring=True)
    debs.repository(folder, "cudnn-local-tegra-repo-ubuntu2204-9.3.0", "1.0-1", cudnn, keyring=True)
    cli("cuda", "--host", "tx2", "--debs", folder)
    assert versions(cli) == ("12.6.68", "9.3.0")


@pytest.mark.root
def test_another_jetpacks_files_need_force_and_the_result_is_still_checked(cli, new_board, tmp_path):
    board = new_board(jetpack="4.3", offline=True)
    words = ("cuda", "--host", "tx2", "--debs", debs.jetpack_4(tmp_path / "debs", says="9.0"))
    assert "takes 10.0" in cli(*words, code=3).stderr
    assert not (board.root / "home/nvidia/.cache/jetbuild").exists()
    assert "is not the nvcc of CUDA 10.2" in cli(*words, "--force", code=1).stderr
