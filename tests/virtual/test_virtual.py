"""Virtual boards, driven over real SSH."""

import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

from jetbuild.board import jetpacks
from jetbuild.board.modules import MODULES, identify
from jetbuild.errors import BadInput, JetbuildError
from jetbuild.virtual import boards, identity, power_modes
from jetbuild.virtual.spec import Spec, megabytes

SWAP_FILE = "/var/lib/jetbuild/virtual-test.swap"
MAKE_SWAP = (
    f"sudo sh -c 'umask 077; dd if=/dev/zero of={SWAP_FILE} bs=1M count=1 && "
    f"mkswap {SWAP_FILE} && swapon {SWAP_FILE}'"
)


@pytest.fixture
def up(tmp_path, monkeypatch):
    # Spaces and commas are separators to ssh_config and to mount options.
    monkeypatch.setenv("JETBUILD_HOME", str(tmp_path / "a, home"))
    yield lambda name="test", **settings: boards.up(Spec(name, **settings))
    for board in boards.every():
        boards.down(board.name)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def machine_swaps():
    return Path("/proc/swaps").read_text().count(os.path.basename(SWAP_FILE))


class TestSettings:
    @pytest.mark.parametrize(("size", "mb"), [("2300M", 2300), ("2G", 2048), ("2300", 2300), ("1.5gb", 1536)])
    def test_memory_takes_a_unit_or_none(self, size, mb):
        assert megabytes(size) == mb

    @pytest.mark.parametrize("size", ["", "lots", "-1G", "2T"])
    def test_other_sizes_are_refused(self, size):
        with pytest.raises(BadInput, match="2300M"):
            megabytes(size)

    @pytest.mark.parametrize(
        "settings",
        [
            {"name": "../up"},
            {"name": "-oProxyCommand"},
            {"name": "local"},
            {"board": "tx3"},
            {"jetpack": "6.2"},
            {"arch": "mips"},
            {"memory_mb": 0},
            {"cores": 0},
            {"cuda": "/no/such/folder"},
            {"sudo_password": "a\nroot:b"},
        ],
    )
    def test_bad_settings_are_refused_before_anything_is_made(self, settings):
        with pytest.raises(BadInput):
            boards.up(Spec(**{"name": "test", **settings}))

    @pytest.mark.parametrize("name", MODULES)
    def test_every_module_is_recognised_and_starts_in_one_of_its_modes(self, name):
        module, release = jetpacks.look_up(name, None)
        tree = identity.sys_files(module, release)
        found = identify(*(tree[f"firmware/devicetree/base/{file}"] for file in ("compatible", "model")))
        assert found is module
        if name != "tx1":
            conf, status = power_modes.files(module, release).values()
            assert f"< POWER_MODEL ID={int(status.removeprefix('pmode:'))} " in conf


@pytest.mark.root
class TestSystem:
    def test_a_board_wears_its_identity_and_limits(self, up):
        board = up(board="tx2", jetpack="4.6", memory_mb=300, cores=1)
        assert board.ssh("cat /etc/nv_tegra_release").stdout.startswith("# R32 (release), REVISION: 6.1,")
        assert board.ssh("cat /sys/firmware/devicetree/base/model").stdout == "quill\0"
        assert "PMIC-Die\n100000" in board.ssh("cd /sys/class/thermal/*3 && cat type temp").stdout
        assert board.ssh("id -Gn; sudo -n id -u").stdout == "nvidia sudo video\n0\n"
        assert board.ssh("nproc; getconf _NPROCESSORS_ONLN").stdout == "1\n1\n"
        limit = board.ssh("cd /sys/fs/cgroup; cat memory.max || cat memory/memory.limit_in_bytes")
        assert int(limit.stdout) == 300 << 20
        assert not (board.root / "usr/local/cuda").exists()

    def test_the_memory_limit_kills_and_is_counted_across_reboots(self, up):
        board = up(memory_mb=150)
        assert board.ssh("python3 -c 'b\"x\" * (400 << 20)'; echo $?").stdout == "137\n"
        boards.reboot(board.name)
        assert board.memory().oom_kills >= 1
        assert 140 <= board.memory().peak_mb <= 160

    def test_sudo_can_need_a_password_that_is_not_kept_outside(self, up):
        board = up(sudo_password="open: sesame")
        assert board.ssh("sudo -n true", check=False).returncode == 1
        assert board.ssh("sudo -S id -u", stdin="open: sesame\n").stdout == "0\n"
        assert subprocess.run(["grep", "-rq", "sesame", board.folder]).returncode == 1

    def test_a_toolkit_is_lent_read_only(self, up, tmp_path):
        (tmp_path / "cuda").mkdir()
        (tmp_path / "cuda/version.txt").write_text("CUDA Version 10.2.300")
        board = up(cuda=str(tmp_path / "cuda"))
        assert "10.2" in board.ssh("cat /usr/local/cuda/version.txt").stdout
        assert "Read-only" in board.ssh("sudo touch /usr/local/cuda/new", check=False).stderr

    def test_orphans_are_reaped(self, up):
        board = up()
        orphan = board.ssh("sleep 0.2 >/dev/null 2>&1 & echo $!").stdout.strip()
        eventually(lambda: not (board.root / "proc" / orphan).exists())

    def test_an_offline_board_has_only_loopback_and_what_ssh_forwards(self, up):
        board = up(offline=True)
        assert board.ssh("tail -n +2 /proc/net/route").stdout == ""
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.settimeout(60)
            port = server.getsockname()[1]
            greet = f"echo hello >/dev/tcp/127.0.0.1/{port}"
            assert "refused" in board.ssh(greet, check=False).stderr
            forward = f"-R{port}:127.0.0.1:{port}"
            ssh = ["ssh", "-n", "-F", board.ssh_config, forward, board.name, greet]
            with subprocess.Popen(ssh), server.accept()[0] as connection:
                assert connection.recv(9) == b"hello\n"

    def test_a_burst_of_connections_is_served(self, up):
        board = up()
        connections = [socket.create_connection(("127.0.0.1", board.port), 60) for _ in range(40)]
        for connection in connections:
            assert connection.recv(4) == b"SSH-"
        for connection in connections:
            connection.close()

    def test_arm64_runs_with_a_working_sudo(self, up):
        board = up(arch="aarch64")
        assert board.ssh("uname -m; sudo -n id -u").stdout == "aarch64\n0\n"


@pytest.mark.root
class TestPower:
    def test_a_power_cut_keeps_the_disk_and_nothing_else(self, up):
        board = up()
        boot_id = "cat /proc/sys/kernel/random/boot_id"
        first = board.ssh(boot_id).stdout
        board.ssh("touch kept /tmp/kept /run/lock/lost; sudo nvpmodel -m 0; sudo jetson_clocks")
        board.ssh("setsid sleep 999 >/dev/null 2>&1 &")
        assert (board.root / "run/jetson_clocks.state").read_text() == "max\n"
        boards.power_off(board.name)
        assert "refused" in board.ssh("true", check=False).stderr
        up()
        board.ssh(
            "ls kept /tmp/kept && ! ls /run/lock/lost && ! ls /run/jetson_clocks.state && ! pgrep sleep"
        )
        assert board.ssh("nvpmodel -q").stdout.endswith("NV Power Mode: MAXN\n0\n")
        assert board.ssh(boot_id).stdout != first

    def test_oneshot_units_run_at_boot_if_their_condition_holds(self, up):
        board = up()
        units = board.root / "etc/systemd/system"
        for name, needed in (("a", "/absent"), ("b", "/etc/hostname")):
            (units / f"{name}.service").write_text(
                f"[Unit]\nConditionPathExists={needed}\n"
                f"[Service]\nType=oneshot\nExecStart=/bin/touch '/run/ran {name}'\n"
            )
            link = units / f"multi-user.target.wants/{name}.service"
            link.symlink_to(f"/etc/systemd/system/{name}.service")
        boards.reboot(board.name)
        eventually((board.root / "run/ran b").exists)
        assert not (board.root / "run/ran a").exists()

    def test_down_leaves_nothing(self, up):
        board = up()
        board.ssh(MAKE_SWAP)
        group, pid = board.cgroup, board.init_pid
        assert boards.down(board.name)
        assert not group.path.exists()
        assert not os.path.exists(f"/proc/{pid}/root/etc")
        assert machine_swaps() == 0
        assert [file for file in Path(os.environ["JETBUILD_HOME"]).rglob("*") if not file.is_dir()] == []
        assert not boards.down(board.name)

    def test_a_name_is_not_reused_for_other_settings(self, up):
        up(board="tx2", jetpack="4.6")
        with pytest.raises(BadInput, match="already exists, with board tx2"):
            up(board="nano", jetpack="4.6")

    def test_a_failed_boot_says_why(self, up):
        board = up()
        boards.power_off(board.name)
        (board.folder / "image").unlink()
        with pytest.raises(JetbuildError, match=r"did not boot(?s:.*)overlay"):
            boards.power_on(board.name)
        assert not board.running


@pytest.mark.root
class TestSwap:
    def test_each_board_sees_and_loses_only_its_own(self, up):
        first, second = up("first"), up("second")
        first.ssh(MAKE_SWAP)
        assert SWAP_FILE in first.ssh("cat /proc/swaps").stdout
        assert SWAP_FILE not in second.ssh("cat /proc/swaps").stdout
        second.ssh(MAKE_SWAP)
        assert machine_swaps() == 2
        boards.reboot("first")
        assert machine_swaps() == 1
        assert SWAP_FILE not in first.ssh("cat /proc/swaps").stdout
        assert SWAP_FILE not in second.ssh(f"sudo swapoff {SWAP_FILE} && cat /proc/swaps").stdout
        assert machine_swaps() == 0

    def test_the_view_follows_direct_system_calls_too(self, up):
        board = up()
        board.ssh(MAKE_SWAP)
        board.ssh("sudo python3", stdin=f"import ctypes; ctypes.CDLL(None).swapoff(b'{SWAP_FILE}')")
        eventually(lambda: SWAP_FILE not in board.ssh("cat /proc/swaps").stdout)

    def test_a_kernel_can_lack_swap(self, up):
        board = up(board="tx1", jetpack="3.1", swap=False)
        assert "swapon failed: Function not implemented" in board.ssh(MAKE_SWAP, check=False).stderr
        assert board.ssh("cat /proc/swaps", check=False).returncode == 1


@pytest.mark.root
class TestNvidiaScripts:
    def test_jetson_clocks_keeps_its_awkward_habits(self, up):
        board = up(jetpack="4.6")
        state = board.root / "run/jetson_clocks.state"
        assert "root" in board.ssh("jetson_clocks --show", check=False).stderr
        assert "Usage" in board.ssh("sudo jetson_clocks --fastest").stdout
        assert not state.exists()
        board.ssh("sudo jetson_clocks --store saved && sudo jetson_clocks")
        again = board.ssh("sudo jetson_clocks --store saved", check=False)
        assert (again.returncode, "Can I overwrite it?" in again.stdout) == (1, True)
        board.ssh("sudo jetson_clocks --restore saved")
        assert state.read_text() == "default\n"

    def test_the_old_script_is_the_login_users_and_fails_soon_after_boot(self, up):
        early, late = up("early", jetpack="3.0", clocks_delay_s=999), up(jetpack="3.0", clocks_delay_s=0)
        assert "uptime" in early.ssh("sudo ./jetson_clocks.sh --show", check=False).stderr
        late.ssh("test -O jetson_clocks.sh && ! which jetson_clocks && sudo ./jetson_clocks.sh")

    def test_a_mode_with_another_gpu_mask_takes_a_reboot(self, up):
        board = up(board="agx-orin")
        declined = board.ssh("touch /run/lock/booted; sudo nvpmodel -m 0", check=False)
        assert (declined.returncode, "REBOOT NOW?" in declined.stdout) == (234, True)
        assert board.ssh("nvpmodel -q").stdout.endswith("\n2\n")
        board.ssh("sudo nvpmodel -m 0", stdin="yes\n", check=False)
        eventually(lambda: board.ssh("test ! -e /run/lock/booted", check=False).returncode == 0)
        assert board.ssh("nvpmodel -q").stdout.endswith("\n0\n")
