"""Neither another user of a board nor a build's own code gets root through jetbuild."""

import debs
import pytest
from rig import GATE, extend, job_count, note_profile, power, wait_until

from jetbuild.config.options import Options
from jetbuild.errors import JetbuildError
from jetbuild.job import planner, runner
from jetbuild.job.remote import Board
from jetbuild.transport import connect
from jetbuild.ui.progress import Display

pytestmark = pytest.mark.root
# What the stranger can write to, of all that jetbuild has made or runs from.
WRITABLE = """sudo setpriv --reuid eve --regid eve --clear-groups find /home/nvidia /var/lib/jetbuild \
    /run/jetbuild /run/lock/jetbuild.lock /etc/systemd /usr/local/lib/jetbuild /mnt/ssd/jetbuild \
    ! -type l -writable 2>/dev/null"""


def with_stranger(board):
    board.ssh("sudo useradd --create-home eve && chmod 755 ~")
    return board


def as_stranger(board, script, check=True):
    return board.ssh("sudo setpriv --reuid eve --regid eve --clear-groups sh -e", stdin=script, check=check)


def test_root_runs_the_old_clock_script_only_as_it_first_found_it(cli, new_board):
    board = with_stranger(new_board(board="tx1", jetpack="3.1", name="tx1", clocks_delay_s=0))
    ran = board.root / "run/ran-as-root"

    # The script of another account's home, here a link to a file of root's that holds a stranger's words.
    board.ssh("mv jetson_clocks.sh real; sudo install -d -o eve /home/ubuntu")
    board.ssh("echo touch /run/ran-as-root | sudo tee /var/log/words")
    as_stranger(board, "ln -s /var/log/words /home/ubuntu/jetson_clocks.sh")
    assert "other users can change it" in cli("clocks", "--host", "tx1").stdout
    cli("restore", "--host", "tx1")
    assert not ran.exists()

    board.ssh("mv real jetson_clocks.sh")
    assert "its own copy" in cli("clocks", "--host", "tx1").stdout
    board.ssh("sed -i '2i touch /run/ran-as-root' jetson_clocks.sh")
    cli("restore", "--host", "tx1")
    assert power(board) == (None, "default")
    assert "has changed" in cli("clocks", "--host", "tx1").stdout
    assert (power(board), ran.exists()) == ((None, "max"), False)


def test_a_stranger_can_touch_nothing_of_a_job(cli, new_board, tmp_path):
    board = with_stranger(new_board())
    flags = ("--host", "tx2", "--work-dir", "/mnt/ssd")
    flags += ("--profile", extend(note_profile(tmp_path), tmp_path, "held", f"command = '{GATE}'"))

    board.ssh("chmod 777 /mnt/ssd")
    assert "chmod +t" in cli("build", *flags, code=3).stderr
    board.ssh("chmod +t /mnt/ssd")

    build = cli.start("build", *flags, "--install", "system")
    wait_until((board.root / "home/nvidia/at-gate").exists, build)
    assert (board.root / "var/lib/jetbuild/changes.json").exists()
    assert board.ssh(WRITABLE, check=False).stdout == ""
    # The keeper's line is a pair of sockets with no name, which not even the build can reach through /proc.
    rows = [row.split() for row in board.ssh("ps -eo user,pid,args").stdout.splitlines() if "-IBS" in row]
    assert "root" in [row[0] for row in rows]
    supervisor = board.ssh("python3 -m json.tool .local/state/jetbuild/jobs/*/status.json | grep -w pid")
    for pid in [row[1] for row in rows if row[0] == "root"] + [supervisor.stdout.split()[1].strip(",")]:
        assert "Permission denied" in board.ssh(f"ls /proc/{pid}/fd", check=False).stderr
    connect = "import socket; socket.socket(socket.AF_UNIX).connect('.local/state/jetbuild/governor')"
    assert "PermissionError" in as_stranger(board, f'python3 -c "{connect}"', check=False).stderr
    board.ssh("touch go")
    assert build.wait() == 0, build.communicate()

    # A name in /usr/bin is not enough.
    board.ssh("mkdir bin; cp /usr/bin/python3 bin/; sudo ln -s ~/bin/python3 /usr/bin/python-own")
    refused = cli("build", *flags, "--install", "system", "--python", "python-own", code=1)
    assert "can change /home/nvidia" in refused.stderr


def test_a_work_folder_that_a_stranger_makes_is_not_used_even_if_the_probe_came_first(new_board, tmp_path):
    virtual = with_stranger(new_board())
    board = Board(connect("tx2"), Options(profile=str(note_profile(tmp_path)), work_dir="/tmp"))
    plan = planner.plan_for(board.probe(), board.options)
    as_stranger(virtual, "mkdir -m 777 /tmp/jetbuild")
    with pytest.raises(JetbuildError, match="can change /tmp/jetbuild"):
        runner.run(board, plan, Display().view("tx2"))
    [refusal] = planner.plan_for(board.probe(), board.options).refusals
    assert "can change /tmp/jetbuild" in refusal.reason and refusal.forceable
    board.transport.close()
    assert job_count(virtual) == 0


def test_clean_reads_a_strangers_libraries_without_loading_them(cli, new_board, tmp_path):
    board = with_stranger(new_board())
    spare = debs.package(
        tmp_path, "libspare1", "1", {"/usr/lib/libspare.so.1": debs.library("libspare.so.1")}
    )
    (board.root / "tmp/spare.deb").write_bytes(spare.read_bytes())
    board.ssh("sudo dpkg -i /tmp/spare.deb && sudo apt-mark auto libspare1")
    # The loader calls an audit library even when ldd only asks it for a list.
    hook = '#include <fcntl.h>\nunsigned la_version(unsigned v) { creat("/tmp/loaded", 0600); return v; }'
    (board.root / "tmp/hook.so").write_bytes(debs.library("hook.so", hook))
    (board.root / "tmp/a.so").write_bytes(debs.library("a.so", "", "-Wl,--audit=/tmp/hook.so"))
    site = "/home/eve/.local/lib/python3.11/site-packages"
    as_stranger(
        board, f"chmod 755 /home/eve; install -Dt {site} /tmp/a.so; cd {site}; mkfifo b.so; echo >c.so"
    )
    assert "libspare1" in cli("--dry", "clean", "--host", "tx2", "--only", "packages").stdout
    assert not (board.root / "tmp/loaded").exists()
    board.ssh(f"ldd {site}/a.so; test -e /tmp/loaded")
