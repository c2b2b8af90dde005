"""What is the user's stays the user's."""

import debs
import pytest
from rig import GATE, PIP, give_index, offer_deb, offer_debs, pure, python_says, steps_run, wait_until, wheel

pytestmark = pytest.mark.root
QUICK = ("--host", "tx2", "--no-clocks")


def versions(board):
    listing = board.ssh("python3 -m pip list --user --format freeze").stdout
    return dict(line.split("==") for line in listing.split())


def stock(board):
    index = give_index(board)
    for version in ("1.0", "2.0", "3.0"):
        wheel(index, "wire", version)
        wheel(index, "array", version)
        wheel(index, "client", version, (f"wire>={version}",))
    wheel(index, "cloud", "1.0", ("wire<3",))
    return board


def test_the_users_packages_stay_unless_the_plan_names_them(cli, new_board, tmp_path):
    board = stock(new_board())
    board.ssh(f"{PIP} wire==2.0 array==1.0 cloud")
    profile = pure(tmp_path, "mine", more='pip.runtime = ["client", "array<3"]')
    (tmp_path / "lab.toml").write_text('[boards.tx2]\nprofile = "p.toml"\nclocks = false\n')
    cli("provision")
    expected = {"wire": "2.0", "array": "1.0", "cloud": "1.0", "client": "2.0", "mine": "1.0"}
    assert versions(board) == expected
    cli("provision", "--check")

    pure(tmp_path, "mine", more='pip.runtime = ["wire==3.0"]')
    for words in (("plan", "--host", "tx2"), ("build", "--host", "tx2"), ("provision", "--update")):
        assert "would break your cloud 1.0, which needs wire<3" in cli(*words, code=3).stderr
    assert versions(board) == expected

    pure(tmp_path, "mine", more='pip.runtime = ["array==2.0"]')
    assert (
        "Your array 1.0 will be replaced with array 2.0." in cli("plan", *QUICK, "--profile", profile).stdout
    )
    cli("build", *QUICK, "--profile", profile)
    assert versions(board) == expected | {"array": "2.0"}


def test_the_lock_binds_only_what_we_installed(cli, new_board, tmp_path):
    first, second = stock(new_board("first")), stock(new_board("second"))
    offer_deb(first, tmp_path, "train")
    pure(tmp_path, "mine", more='pip.runtime = ["wire<2"]\napt.runtime = ["train"]')
    (tmp_path / "lab.toml").write_text(
        '[defaults]\nprofile = "p.toml"\nclocks = false\n[boards.first]\n[boards.second]\n'
    )
    cli("provision", "--host", "first")
    debs.run("cp", debs.package(tmp_path, "train", "9.0-mine"), second.root / "tmp/train.deb")
    second.ssh(f"sudo dpkg -i /tmp/train.deb; sudo apt-mark hold train; {PIP} client==2.0")
    assert "would break your client 2.0" in cli("--dry", "provision", "--host", "second", code=3).stderr
    second.ssh("python3 -m pip uninstall -y --break-system-packages client")
    assert (
        "Your wire 3.0 will be replaced with wire 1.0" in cli("--dry", "provision", "--host", "second").stdout
    )
    cli("provision", "--host", "second")
    assert second.ssh("dpkg-query -W train").stdout.split() == ["train", "9.0-mine"]
    cli("provision", "--check")

    # Ours follows the lock, unless its owner holds it.
    lock = tmp_path / "lab.lock"
    lock.write_text(lock.read_text().replace('version = "1.0"\nexact', 'version = "0.9"\nexact'))
    first.ssh("sudo apt-mark hold train")
    assert "apt-mark unhold train" in cli("provision", "--host", "first", code=3).stderr


def test_what_apt_would_upgrade_on_the_way_is_named_and_a_hold_refuses_it(cli, new_board, tmp_path):
    board = stock(new_board())
    newer = debs.package(tmp_path, "librail", "2.0")
    offer_debs(board, newer, debs.package(tmp_path, "librail-dev", "2.0", depends="librail (= 2.0)"))
    debs.run("cp", debs.package(tmp_path, "librail", "1.0"), board.root / "tmp/old.deb")
    board.ssh("sudo apt-get update; sudo dpkg -i /tmp/old.deb; sudo apt-mark hold librail")
    profile = pure(tmp_path, "mine", more='apt.runtime = ["librail-dev"]')
    said = cli("build", *QUICK, "--profile", profile, "--force", code=3).stderr
    assert "require librail 2.0, and apt holds it at 1.0" in said

    board.ssh("sudo apt-mark unhold librail")
    for task in ("plan", "build"):
        assert "apt will replace librail 1.0 with 2.0." in cli(task, *QUICK, "--profile", profile).stdout
    assert board.ssh("dpkg-query -W librail").stdout.split() == ["librail", "2.0"]


def test_a_system_install_is_not_hidden_by_a_requirement_that_it_replaces(cli, new_board, tmp_path):
    board = stock(new_board())
    board.ssh(f"{PIP} wire==1.0")
    cli("build", *QUICK, "--profile", pure(tmp_path / "1", "lam"))
    needy = "import wire\nassert wire.__version__ >= '2'"
    cli(
        "build",
        *QUICK,
        "--install",
        "system",
        "--profile",
        pure(tmp_path / "2", "lam", "2.0", 'pip.runtime = ["wire>=2"]', needy),
    )
    assert python_says(board, "import lam; print(lam.__version__)") == "2.0"
    broken = pure(tmp_path / "3", "lam", "3.0", code="VALUE = 1")
    cli("build", *QUICK, "--install", "system", "--profile", broken, code=1)
    assert python_says(board, "import lam; print(lam.__version__)") == "2.0"


def test_a_companion_belongs_to_the_very_torch_that_it_was_built_against(cli, new_board, tmp_path):
    board = new_board()
    give_index(board)
    vision = pure(tmp_path / "v", "vision", more="builds_against_torch = true")
    record = "python3 -c 'import torch; print(\\\"SEEN =\\\", torch.VALUE)' >>vision/__init__.py"
    vision.write_text(vision.read_text().replace('"true"', f'"{record}"'))
    cli("build", *QUICK, "--profile", pure(tmp_path / "1", "torch"), "--with", vision)
    newer = pure(tmp_path / "2", "torch", "2.0", code="VALUE = 44")
    assert "--with vision" in cli("build", *QUICK, "--profile", newer, code=3).stderr
    cli("build", *QUICK, "--profile", newer, "--with", vision)
    assert python_says(board, "import vision; print(vision.SEEN)") == "44"
    for value in (50, 60):
        own = wheel(board.root / "tmp", "torch", "2.0", code=f"VALUE = {value}")
        board.ssh(f"{PIP} --force-reinstall /tmp/{own.name}")
        assert "compile" in steps_run(cli("build", *QUICK, "--profile", vision).stdout)
        assert python_says(board, "import vision; print(vision.SEEN)") == str(value)


def test_clean_spares_the_users_files_and_the_libraries_of_their_programs(cli, new_board, tmp_path):
    board = new_board()
    give_index(board)
    theirs = [
        "jetbuild/tools/flash.sh",
        "jetbuild/tmp/notes",
        "jetbuild/debs/cuda.deb",
        ".cache/jetbuild/files/notes",
    ]
    board.ssh("; ".join(f"install -D /dev/null {path}" for path in theirs))
    cli("build", *QUICK, "--profile", pure(tmp_path, "mine"), "--work-dir", ".")
    for name in ("robot", "node", "spare"):
        files = {f"/usr/lib/lib{name}.so.1": debs.library(f"lib{name}.so.1")}
        debs.run("cp", debs.package(tmp_path, f"lib{name}1", "1", files), board.root / "tmp")
    link = "echo 'int main() {}' | gcc -xc - -Wl,--no-as-needed"
    board.ssh(
        "sudo dpkg -i /tmp/*.deb; sudo apt-mark auto librobot1 libnode1 libspare1;"
        "mkdir -p catkin_ws/devel/lib;"
        f"{link} -l:librobot.so.1 -o robot; sudo mv robot /usr/local/bin;"
        f"{link} -l:libnode.so.1 -o catkin_ws/devel/lib/node"
    )
    cli("clean", "--host", "tx2", "--yes", "--work-dir", ".")
    cli("clean", "--host", "tx2", "--yes", "--only", "caches")
    board.ssh(f"ls {' '.join(theirs)} && robot && catkin_ws/devel/lib/node")
    assert board.ssh("ls .jetbuild/trees /usr/lib/libspare*", check=False).stdout.split() == [
        ".jetbuild/trees:"
    ]


def test_a_second_login_is_told_of_the_first_ones_job_and_is_no_helper(cli, new_board, tmp_path):
    board = new_board()
    give_index(board)
    board.ssh(
        "sudo useradd -m -s /bin/bash -p '*' second; sudo cp -r .ssh ~second; sudo chown -R second: ~second"
    )
    config = (
        board.ssh_config.read_text().replace("Host tx2", "Host second").replace("User nvidia", "User second")
    )
    board.ssh_config.with_stem("second").write_text(config)
    held = pure(tmp_path / "held", "iota")
    held.write_text(held.read_text().replace('"true"', f'"{GATE}"'))
    build = cli.start("build", *QUICK, "--profile", held, "--helper", "second")
    wait_until((board.root / "home/nvidia/at-gate").exists, build)
    assert "nvidia is running: build iota 1.0" in cli("status", "--host", "second").stdout
    assert "nvidia's build iota 1.0" in cli("cancel", "--host", "second", code=3).stderr
    board.ssh("touch go")
    assert "helper second is not used: it is the board itself" in build.communicate()[0]
    assert "no job is running" in cli("cancel", "--host", "second").stdout

    pure(tmp_path, "kappa")
    (tmp_path / "lab.toml").write_text(
        '[defaults]\nprofile = "p.toml"\nclocks = false\n[boards.tx2]\n[boards.second]\n'
    )
    provisioned = cli("provision").stdout
    assert provisioned.count("done: matches the lock") == 2 and "helper" not in provisioned
