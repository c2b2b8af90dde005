"""Where a package is installed, and where its build's files go."""

import pytest
from rig import answer, extend, note_profile, python_says, steps_run

pytestmark = pytest.mark.root


def test_switching_between_install_methods(cli, new_board, toy):
    board = new_board()

    def install(method):
        flags = ("--host", "tx2", "--profile", toy, "--no-clocks", "--install", method)
        steps = steps_run(cli("build", *flags).stdout)
        assert answer(board) == 42
        return "compile" in steps, python_says(board, "import toy; print(toy.__file__)").split("/lib/")[0]

    assert install("setup-py") == (True, "/home/nvidia/.local")
    assert "setup.py install --user" in cli("logs", "--host", "tx2").stdout
    assert install("system") == (True, "/usr/local")
    assert install("wheel") == (False, "/home/nvidia/.local")


def test_a_system_install_leaves_apts_files_alone(cli, new_board, tmp_path):
    board = new_board()
    settings = 'distribution = "wheel"\nversion = "9.0"'  # the name of a package that apt installed
    profile = extend(note_profile(tmp_path), tmp_path, "namesake", settings)
    cli("build", "--host", "tx2", "--profile", profile, "--no-clocks", "--install", "system")
    assert python_says(board, "import note; print(note.__file__)").startswith("/usr/local/")
    assert "/usr/lib/" not in board.ssh("sudo dpkg --verify python3-wheel", check=False).stdout


def test_a_virtualenv_and_a_work_folder_with_awkward_names(cli, new_board, toy, tmp_path):
    board = new_board()
    board.ssh("python3 -m venv --without-pip 'my env'")
    settings = 'pip.build = ["setuptools==66.1.1", "wheel==0.42.0"]\npip.runtime = ["six==1.16.0"]'
    profile = extend(toy, tmp_path, "venv", settings)
    flags = ("--host", "tx2", "--profile", profile, "--work-dir", "/mnt/ssd/my données")
    assert "no working Python" in cli("build", *flags, "--python", "~/other", code=2).stderr
    assert (
        "Root will not run"
        in cli("build", *flags, "--python", "~/my env", "--install", "system", code=3).stderr
    )

    cli("build", *flags, "--python", "~/my env")
    python = "~/'my env/bin/python'"
    assert answer(board, python) == 42
    assert python_says(board, "import six; print(six.__version__)", python) == "1.16.0"
    assert board.ssh("python3 -c 'import toy'", check=False).returncode
    assert (board.root / "mnt/ssd/my données/jetbuild/trees/toy-1.0/src/build").is_dir()
    assert board.ssh("ls -A ~/.cache /tmp/* 2>/dev/null | grep -v :", check=False).stdout == ""
