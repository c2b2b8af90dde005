"""Facts from text in the formats of real boards."""

import pytest

from jetbuild.board.parse import parse_report
from jetbuild.steps import clocks, swap

NOW = 1.8e9
RELEASE = (
    "# R{} (release), REVISION: {}, GCID: 11272647, BOARD: t186ref, EABI: aarch64, DATE: Thu May 17 2018\n"
)
SWAPS = "Filename\t\t\t\tType\t\tSize\tUsed\tPriority\n"
ZRAM = "".join(f"/dev/zram{n}                              partition\t1004412\t0\t5\n" for n in range(4))
NVPMODEL = """
# < POWER_MODEL ID=id_num NAME=mode_name >
< PARAM TYPE=FILE NAME=CPU_ONLINE >
CORE_1 /sys/devices/system/cpu/cpu1/online

< POWER_MODEL ID=0 NAME=MODE_15W_2CORE >
CPU_ONLINE CORE_1 1
CPU_ONLINE CORE_2 0
CPU_DENVER_0 MAX_FREQ 1907200

< POWER_MODEL ID=1 NAME=MODE_10W_3CORE>
CPU_ONLINE CORE_1 1
CPU_ONLINE CORE_2 1
CPU_DENVER_0 MAX_FREQ 1190400
GPU MAX_FREQ -1

< POWER_MODEL ID=2 NAME=MODE_15W_3CORE >
CPU_ONLINE CORE_1 1
CPU_ONLINE CORE_2 1  # a comment
CPU_DENVER_0 MAX_FREQ 1420800
< PM_CONFIG DEFAULT=1 >
"""


def facts(**texts):
    report = {
        "model": "quill\0",
        "compatible": "nvidia,quill\0nvidia,p2597-0000+p3310-1000\0nvidia,tegra186\0",
        "tegra_release": RELEASE.format(28, "2.1"),
        "os_release": 'NAME="Ubuntu"\nID=ubuntu\nID_LIKE=debian\nVERSION_ID="16.04"\n',
        "swaps": SWAPS,
        "has_nvpmodel": True,
        "time": NOW,
        "arch": "aarch64",
        "cores": 6,
        "memory_mb": 7850,
        "user": "nvidia",
        "home": "/home/nvidia",
        "work": {"path": "/w", "real_path": "/w", "free_mb": 9000},
        "mounts": [{"path": "/", "kind": "ext4", "free_mb": 9000}],
        "groups": [],
        "has_route": True,
        "pythons": [["python3", None]],
    }
    report |= dict.fromkeys(["gcc", "cmake", "dpkg", "nvpmodel_conf", "nvpmodel_status", "boot_id"], "")
    report |= dict.fromkeys(["cuda", "cudnn", "job", "clock_script", "user_base", "others_job"])
    report |= {name: {} for name in ("changes", "network_settings", "login_files", "own_debs")}
    return parse_report("board", report | texts, NOW)


@pytest.mark.parametrize(
    ("model", "compatible", "module", "gpu"),
    [
        ("jetson_tx1", "jetson-cv tegra210", "tx1", "5.3"),
        ("lanai-3636", "p3509-0000+p3636-0001 tegra186", "tx2", "6.2"),
        ("NVIDIA Jetson Nano 2GB Developer Kit", "p3542-0000+p3448-0003 tegra210", "nano", "5.3"),
        ("Lanner EAI-I233", "p3509-0000+p3668-0001 tegra194", "xavier-nx", "7.2"),
        ("Jetson-AGX", "jetson-xavier tegra194", "agx-xavier", "7.2"),
        ("NVIDIA Jetson AGX Orin Developer Kit", "p3737-0000+p3701-0005 tegra234", "agx-orin", "8.7"),
        ("NVIDIA Orin NX Developer Kit", "p3768-0000+p3767-0001 tegra234", "orin-nx", "8.7"),
        ("NVIDIA Orin Nano Developer Kit", "p3768-0000+p3767-0005-super tegra23x", "orin-nano", "8.7"),
        ("Raspberry Pi Nano", "bcm2711", None, None),
    ],
)
def test_modules(model, compatible, module, gpu):
    found = facts(model=model + "\0", compatible="".join(f"nvidia,{part}\0" for part in compatible.split()))
    assert (found.model, found.module, found.gpu) == (model, module, gpu)


def test_releases():
    assert (facts().l4t, facts().os) == ("28.2.1", "ubuntu-16.04")
    assert facts(tegra_release=RELEASE.format(32, "7.6")).jetpack == "4.6.6"
    for cudnn, jetpack in (("7.0.5", "3.2.1"), ("7.1.5", "3.3")):
        assert facts(cudnn={"version": cudnn, "include_dir": "", "lib_dir": ""}).jetpack == jetpack
    dpkg = "ii \tnvidia-l4t-core\t32.2.1-20190812212815\t\nrc \tcmake\t3.5\t\nhi \tmawk\t1.3\tawk, x (= 1)\n"
    without_file = facts(tegra_release="", dpkg=dpkg)
    assert without_file.l4t == "32.2.1"
    assert without_file.debs.keys() == {"nvidia-l4t-core", "mawk", "awk", "x"}


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("CUDA Version 10.2.300\n", "10.2.300"),
        ("12.6.11", "12.6.11"),
        ("nvcc: NVIDIA (R) Cuda compiler driver\nCuda compilation tools, release 8.0, V8.0.62\n", "8.0.62"),
    ],
)
def test_cuda(text, version):
    assert facts(cuda={"home": "/usr/local/cuda", "text": text}).cuda == version


def test_tools():
    found = facts(
        gcc="gcc (Ubuntu/Linaro 5.4.0-6ubuntu1~16.04.12) 5.4.0 20160609\n", cmake="cmake version 3.5.1\n"
    )
    assert (found.gcc, found.cmake, facts().gcc) == ("5.4.0", "3.5.1", None)


def test_the_fastest_mode_is_not_always_the_first():
    found = facts(nvpmodel_conf=NVPMODEL, nvpmodel_status="pmode:0000 fmode:quiet")
    assert (found.power_mode, clocks.step(found, None).actions[0].args["mode"]) == (0, 2)
    assert facts(nvpmodel_conf=NVPMODEL).power_mode == 1
    assert clocks.step(facts(nvpmodel_conf=NVPMODEL, nvpmodel_status="pmode:0002"), None) is None


def test_swap_is_sized_from_real_memory():
    sizes = [
        swap.missing_mb(facts(memory_mb=mb, swaps=SWAPS + ZRAM), None) for mb in (1980, 3960, 7850, 15390)
    ]
    assert sizes == [6144, 4096, 2048, 0]
    own = SWAPS + "/media/my\\040disk/swap file\t2097148\t0\t-2\n"
    assert swap.missing_mb(facts(swaps=own), None) == 0
    left_over = {"swap": {"keep": False, "details": {"path": "/media/my disk/swap"}}}
    assert swap.missing_mb(facts(swaps=own, changes=left_over), None) == 2048
    assert "without swap" in swap.obstacle(facts(swaps=""), None)


def test_swap_goes_where_it_fits():
    def mounts(*rows):
        return facts(mounts=[dict(zip(("path", "kind", "free_mb"), row, strict=True)) for row in rows])

    root, card, disk = ("/", "ext4", 9000), ("/card", "vfat", 99000), ("/ssd", "ext4", 50000)
    assert swap.place(mounts(root, card, disk), 2048, 0) == ("/var/lib/jetbuild/swap", 2048)
    assert swap.place(mounts(root, card, disk), 2048, 7000) == ("/ssd/.jetbuild-swap", 2048)
    assert swap.place(mounts(root, card), 2048, 7000) == ("/var/lib/jetbuild/swap", 1488)
    assert swap.place(mounts(root, card), 2048, 8000) is None
