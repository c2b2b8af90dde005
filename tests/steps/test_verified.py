"""Verified means that the checks passed just now, in the user's own shell."""

import re
import zipfile

import debs
import pytest
from rig import SITE, answer, give_index, offer_deb, pure, python_says, steps_run, wheel

from jetbuild.agent.facts import login_shell

pytestmark = pytest.mark.root
QUICK = ("--host", "tx2", "--no-clocks")


def in_login_shell(board, code):
    return board.ssh(f"bash -lic \"python3 -c '{code}'\" </dev/null", stdin="\n" * 9).stdout.split()[-1]


def test_each_kind_of_damage_is_found_and_mended(cli, new_board, tmp_path):
    board = new_board()
    wheel(give_index(board), "dep", "1.0")
    library = f"/usr/lib/{debs.TRIPLET}/libpart.so.1"
    offer_deb(board, tmp_path, "libpart1", {library: debs.library("libpart.so.1")})
    pure(tmp_path / "a", "alpha", more='pip.runtime = ["dep"]\napt.runtime = ["libpart1"]')
    pure(tmp_path / "b", "beta")
    (tmp_path / "lab.toml").write_text(
        '[boards.tx2]\nprofile = "a/p.toml"\nwith = ["b/p.toml"]\nclocks = false\n'
    )
    cli("provision")
    alpha, beta = (f"{SITE}/{name}/__init__.py" for name in ("alpha", "beta"))
    harms = {
        "alpha is damaged": f"head -c $(stat -c%s {alpha}) /dev/zero | dd of={alpha} conv=notrunc",
        "dep is damaged": f"rm -r {SITE}/dep",
        "libpart1 is damaged": f"sudo rm {library}",
        "beta is damaged": f"echo 'raise ImportError' >>{beta}",
    }
    # By turns; `build` names only alpha, and looks after beta all the same.
    menders = [("provision",), ("build", "--host", "unlisted", "--profile", "a/p.toml")]
    config = board.ssh_config
    config.with_stem("unlisted").write_text(config.read_text().replace("Host tx2", "Host unlisted"))
    for number, (words, harm) in enumerate(harms.items()):
        board.ssh(harm)
        assert words in cli("provision", "--check", code=1).stderr
        assert "nothing to do" not in cli(*menders[number % 2]).stdout
        cli("provision", "--check")

    board.ssh(f"sed -i s/42/43/ {beta}")
    [row] = cli.json("status")
    assert (row["installed"], row["damaged"]) == ({"alpha": "1.0", "beta": "1.0"}, ["beta"])
    assert re.search(r"beta 1.0 \(damaged\) +20\d\d-\d\d-\d\d \d\d:\d\d", cli("status").stdout)
    assert "beta/__init__.py is gone or changed" in cli("verify", "--host", "unlisted", code=1).stderr
    aside = re.search(r"copied to (\S+)\.", cli("provision").stdout)[1]
    assert "43" in board.ssh(f"cat {aside}/beta/__init__.py").stdout
    assert python_says(board, "import beta; print(beta.VALUE)") == "42"

    board.ssh(
        f"mkdir -p d/alpha; echo VALUE = 50 >d/alpha/__init__.py; cat >{SITE}/easy-install.pth",
        "import sys; sys.path.insert(0, '/home/nvidia/d')",
    )
    for words in (("provision", "--check"), ("provision",), ("verify", "--host", "tx2")):
        assert re.search("/d/alpha comes first, through .*/easy-install.pth", cli(*words, code=1).stderr)
    pure(tmp_path / "a", "alpha", "2.0")
    assert "easy-install.pth" in cli("build", "--host", "tx2", code=3).stderr


@pytest.mark.parametrize("how", ["wheel", "system"])
def test_a_wheel_that_was_edited_after_its_record_is_not_damaged(cli, new_board, tmp_path, how):
    board = new_board()
    path = wheel(give_index(board), "dep", "1.0")
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members | {"dep/__init__.py": b"# edited"}).items():
            archive.writestr(name, data)
    flags = (*QUICK, "--profile", pure(tmp_path, "mine", more='pip.runtime = ["dep"]'), "--install", how)
    cli("build", *flags)
    assert "nothing to do" in cli("build", *flags).stdout
    board.ssh("sudo sed -i s/edited/EDITED/ $(python3 -c 'import dep; print(dep.__file__)')")
    assert "dep is damaged" in cli("plan", *flags).stdout


def test_the_lock_notices_every_change_to_a_profile(cli, new_board, tmp_path):
    give_index(new_board())
    profile = pure(tmp_path / "src", "nu")
    profile.write_text(
        profile.read_text().replace('path = "src"', 'path = "."').replace("{ nu =", '{ "src/nu" =')
    )
    flags, text = ("--lab", tmp_path / "src/lab.toml"), profile.read_text()
    (tmp_path / "src/lab.toml").write_text('[boards.tx2]\nprofile = "../outside.toml"\nclocks = false\n')
    (tmp_path / "outside.toml").write_text('extends = "src/p.toml"\n')
    cli("provision", *flags)
    assert "nothing to do" in cli("provision", "--locked", *flags).stdout  # the lock lies in the source
    assert profile.read_text() == text
    for more in ('checks.new = "pass"', 'pip.runtime = ["six"]', 'apt.runtime = ["sl"]'):
        (tmp_path / "outside.toml").write_text(f'extends = "src/p.toml"\n{more}\n')
        cli("provision", "--locked", *flags, code=3)
        assert "the profile has changed" in cli("provision", "--check", *flags, code=1).stderr


@pytest.mark.parametrize(
    "habit",
    [
        "sed -i '1i echo \"ros:foxy(1) noetic(2) ?\"; read choose' .bashrc",
        "sed -i '1i export PIP_USER=1 PIP_TARGET=/home/nvidia/libs' .bashrc;"
        "echo 'export PYTHONUSERBASE=~/ssd' >>.bashrc",
        "mkdir -p .config/pip; printf '[global]\\ntarget=/home/nvidia/libs\\n' >.config/pip/pip.conf",
        "mkdir -p .config/pip; printf '[install]\\nprefix=/home/nvidia/.local\\n' >.config/pip/pip.conf",
    ],
    ids=["a question", "a user base", "pip's target", "pip's prefix"],
)
def test_a_board_that_was_lived_in(cli, new_board, tmp_path, habit):
    board = new_board()
    give_index(board)
    board.ssh(habit)
    flags = ("--host", "tx2", "--profile", pure(tmp_path, "mine"))
    cli("build", *flags)
    assert in_login_shell(board, "import mine; print(mine.VALUE)") == "42"
    assert "nothing to do" in cli("build", *flags).stdout
    assert cli.json("status", "--host", "tx2")[0]["installed"] == {"mine": "1.0"}


def test_what_would_hide_the_package_is_named_with_its_variable(cli, new_board, tmp_path):
    board = new_board()
    give_index(board)
    flags = (*QUICK, "--profile", pure(tmp_path, "mine"))
    board.ssh(
        "cp .bashrc plain; mkdir -p ros/mine; touch ros/mine/__init__.py; python3 -m venv --without-pip conda"
    )
    habits = {
        "export PYTHONPATH=~/ros": ("/home/nvidia/ros/mine", "PYTHONPATH"),
        "export CONDA_PREFIX=~/conda PATH=~/conda/bin:$PATH": (
            "/home/nvidia/conda/bin/python3",
            "CONDA_PREFIX",
        ),
    }

    def each_habit(*words, code):
        for habit, names in habits.items():
            board.ssh("cat plain - >.bashrc", habit)
            said = cli(*words, code=code).stderr
            assert [name for name in (*names, "--no-shell-check") if name not in said] == []

    each_habit("build", *flags, "--force", code=3)
    cli("build", *flags, "--no-shell-check")
    each_habit("build", *flags, code=1)
    # A desktop's terminal reads .bashrc even where the login file does not.
    board.ssh("touch .bash_profile")
    each_habit("verify", "--host", "tx2", code=1)


def test_a_space_in_the_home_and_a_library_that_shadows_ours(cli, new_board, toy):
    board = new_board()
    board.ssh(
        'sudo cp -a /home/nvidia "/home/my user"; sudo sed -i "s#:/home/nvidia:#:/home/my user:#" /etc/passwd'
    )
    flags = (*QUICK, "--profile", toy)
    cli("build", *flags)
    assert answer(board) == 42
    board.ssh(
        "mkdir ros; echo 'export LD_LIBRARY_PATH=~/ros' >>.bashrc;"
        "cp .local/lib/*/site-packages/toy/libtoycore.so ros"
    )
    assert "ros/libtoycore.so comes first, through LD_LIBRARY_PATH" in cli("build", *flags, code=1).stderr
    board.ssh("echo 'int answer(void) { return 7; }' | gcc -shared -fPIC -xc - -o ros/libtoycore.so")
    said = cli("verify", "--host", "tx2", code=1).stderr
    assert "through LD_LIBRARY_PATH" in said and "No cure" not in said


def test_a_question_that_never_ends_does_not_hang_us(new_board):
    board = new_board()
    board.ssh("echo 'until [ \"$answer\" ]; do read answer; sleep 0.1; done' >>.bashrc")
    program = (
        "from agent.facts import login_shell as s; s.PATIENCE_SECONDS = 1;"
        "print(s.Shell().obstacle({}, True, 'x'))"
    )
    debs.run(
        "cp", "-r", login_shell.__file__.removesuffix("/facts/login_shell.py"), board.root / "home/nvidia"
    )
    assert "does not get as far" in board.ssh("python3", program).stdout


def test_the_cuda_block_reaches_the_shell_whatever_its_files(cli, new_board, tmp_path):
    (tmp_path / "cuda/bin").mkdir(parents=True)
    (tmp_path / "cuda/bin/nvcc").touch()
    (tmp_path / "cuda/version.txt").write_text("CUDA Version 12.6.11\n")
    board = new_board(cuda=str(tmp_path / "cuda"))
    give_index(board)
    macros = "#define CUDNN_MAJOR 8\n#define CUDNN_MINOR 2\n"
    board.ssh(
        f"sudo tee /usr/include/cudnn_version.h; sudo touch /usr/lib/{debs.TRIPLET}/libcudnn.so", macros
    )
    board.ssh("cp .profile plain; echo '# rustup' >.bash_profile; ln .profile linked")
    cli("cudnn-env", "--host", "tx2")
    says = "bash -lc 'echo $CUDA_HOME'"
    assert (
        board.ssh(f"{says}; rm .bash_profile; {says}; cmp .profile linked").stdout == "/usr/local/cuda\n" * 2
    )

    board.ssh("cp plain .profile; chmod 444 .profile")
    profile = pure(tmp_path / "p", "mine")
    profile.write_text(profile.read_text().replace('"never"', '"required"'))
    built = cli("build", *QUICK, "--profile", profile, "--no-gpu-check").stdout
    assert "read-only" in built and "cudnn-env" not in steps_run(built)
