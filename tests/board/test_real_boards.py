"""The habits of real Jetsons and of their systems, each of which once broke a build."""

import io
import os
import shutil
import socket
import ssl
import subprocess
import sys
import tarfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import debs
import pytest
from conftest import TOP
from rig import GATE, extend, make_python_3_5, note_profile, power, python_says, wait_until

from jetbuild.agent.common.files import sha256
from jetbuild.agent.governor import sender
from jetbuild.board.stock import stock_facts
from jetbuild.config.options import Options
from jetbuild.job import planner
from jetbuild.steps import compilation
from jetbuild.virtual import boards, host

pytestmark = pytest.mark.usefixtures("jetbuild_home")


def stock_plan(board, jetpack, facts=None, **options):
    options = Options.model_validate(options)
    return planner.plan_for(stock_facts(board, jetpack, options).model_copy(update=facts or {}), options)


@contextmanager
def serving(folder, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        server.shutdown()


def tarball(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"top/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return path


@pytest.mark.root
def test_an_orin_builds_with_sensors_that_are_powered_off(cli, new_board, tmp_path):
    board = new_board(board="agx-orin", jetpack="6.2", name="orin")
    reading = board.ssh("cat /sys/class/thermal/thermal_zone2/temp", check=False)
    assert "Resource temporarily unavailable" in reading.stderr
    cli("build", "--host", "orin", "--profile", note_profile(tmp_path))
    assert cli.json("status", "--host", "orin")[0]["job"]["celsius"] == 45.5


@pytest.mark.root
def test_python_3_5_compiles_its_requirements_with_a_cython_of_their_age(cli, new_board, python35, tmp_path):
    board = new_board(jetpack="3.3", clocks_delay_s=0)
    make_python_3_5(board, python35)
    # As numpy 1.18 does, it asks for any recent Cython, and then cannot use the third.
    (board.root / "srv/sdists").mkdir()
    for name in ("old", "older"):
        files = {
            "pyproject.toml": '[build-system]\nrequires = ["setuptools", "wheel", "Cython>=0.29.14"]',
            "setup.py": "import Cython, setuptools\nassert Cython.__version__ < '3'\n"
            f"setuptools.setup(name='{name}', version='1.0', py_modules=['{name}'])",
            f"{name}.py": "",
        }
        tarball(board.root / f"srv/sdists/{name}-1.0.tar.gz", files)
    board.ssh("mkdir -p .config/pip; printf '[global]\\nfind-links = /srv/sdists' >.config/pip/pip.conf")
    # By both routes: as a requirement, and as the package itself.
    (tmp_path / "old.toml").write_text(
        'package = "old"\nversion = "1.0"\ncuda = "never"\ndisk_gb = 0.01\n'
        'source.pypi = "old @ file:///srv/sdists/old-1.0.tar.gz"\n'
        'pip.build = ["older @ file:///srv/sdists/older-1.0.tar.gz"]'
    )
    cli("build", "--host", "tx2", "--profile", tmp_path / "old.toml", "--work-dir", "two words")
    assert python_says(board, "import old; print('imported')") == "imported"


@pytest.mark.root
def test_jetpack_3_downloads_though_its_certificate_links_are_broken(cli, new_board, tmp_path):
    board = new_board(jetpack="3.3", clocks_delay_s=0)
    key, root = tmp_path / "key", tmp_path / "root"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    debs.run(*request.split(), "-keyout", key, "-out", root)
    board.ssh("sudo tee -a /etc/ssl/certs/ca-certificates.crt", stdin=root.read_text())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(root, key)
    archive = tarball(tmp_path / "note.tar.gz", {"note.py": ""})
    with serving(tmp_path, tls) as site:
        url = f"{site}/note.tar.gz"
        by_hand = board.ssh("python3", f"import urllib.request as u; u.urlopen('{url}')", check=False)
        assert "CERTIFICATE_VERIFY_FAILED" in by_hand.stderr
        source = f"{url}#sha256={sha256(str(archive))}"
        cli("build", "--host", "tx2", "--profile", note_profile(tmp_path), "--source", source)


@pytest.mark.parametrize(("version", "is_renewed"), [("20160104ubuntu1", True), ("20210119~16.04.1", False)])
def test_roots_from_2016_are_renewed_before_a_download(version, is_renewed):
    [deps] = [
        s for s in stock_plan("tx2", "3.3", {"debs": {"ca-certificates": version}}).steps if s.name == "deps"
    ]
    first = deps.actions[0]
    assert ((first.name, first.args["packages"]) == ("upgrade_debs", ["ca-certificates"])) == is_renewed


@pytest.mark.root
def test_universe_is_turned_on_where_a_package_needs_it(cli, new_board, tmp_path):
    board, archive = new_board(), tmp_path / "ubuntu"
    release = "Origin: Ubuntu\nSuite: xenial\nComponents: main universe\n"
    release += f"Architectures: {host.arch()}\nDate: Thu, 21 Apr 2016 23:23:46 UTC\nSHA256:\n"
    for component in ("main", "universe"):
        deb = debs.package(archive, f"from-{component}", "1.0")
        index = archive / f"dists/xenial/{component}/binary-{host.arch()}/Packages"
        index.parent.mkdir(parents=True)
        place = f"Filename: {deb.name}\nSize: {deb.stat().st_size}\nSHA256: {sha256(str(deb))}\n"
        index.write_text(debs.run("dpkg-deb", "-f", deb).decode() + place)
        release += f" {sha256(str(index))} {index.stat().st_size} {index.relative_to(index.parents[2])}\n"
    (archive / "dists/xenial/Release").write_text(release)
    note, ours = note_profile(tmp_path), board.root / "etc/apt/sources.list.d/jetbuild-universe.list"

    def needing(name, **expected):
        profile = extend(note, tmp_path, name, f'apt.runtime = ["{name}"]')
        return cli("deps", "--host", "tx2", "--profile", profile, **expected)

    with serving(archive) as site:
        sources = f"# the image's own\ndeb [trusted=yes] {site}/ xenial main\n# deb {site}/ xenial universe\n"
        (board.root / "etc/apt/sources.list").write_text(sources)
        needing("from-main")
        assert not ours.exists()
        needing("from-universe")
        assert "`universe` is off" in cli("logs", "--host", "tx2").stdout
        assert "apt could not install from-nowhere" in needing("from-nowhere", code=1).stderr
    assert ours.read_text() == f"deb [trusted=yes] {site}/ xenial universe\n"
    assert (board.root / "etc/apt/sources.list").read_text() == sources


@pytest.mark.root
def test_a_nano_stays_in_5_watt_mode_unless_asked(cli, new_board, tmp_path):
    board = new_board(board="nano", name="nano")
    board.ssh("sudo nvpmodel -m 1")
    assert "5W is kept; --power-mode MAXN" in cli("clocks", "--host", "nano").stdout
    assert power(board) == (1, "max")
    cli("clocks", "--host", "nano", "--power-mode", "maxn")
    assert power(board) == (0, "max")
    cli("restore", "--host", "nano")
    assert "MAXN, 5W" in cli("clocks", "--host", "nano", "--power-mode", "10W", code=3).stderr

    flags = (
        "--host",
        "nano",
        "--profile",
        extend(note_profile(tmp_path), tmp_path, "held", f"command = '{GATE}'"),
    )

    def start(*more):
        cli("build", *flags, "--detach", *more)
        wait_until((board.root / "home/nvidia/at-gate").exists)
        board.ssh("rm at-gate")

    start("--power-mode", 0)
    assert power(board) == (0, "max")
    # With nothing undone at boot, the board wakes in the job's mode, which must not pass for the owner's.
    board.ssh("sudo rm /etc/systemd/system/multi-user.target.wants/jetbuild-restore.service")
    boards.reboot("nano")
    start()
    assert power(board) == (1, "max")


def test_distcc_3_1_waits_for_a_compile_that_outlasts_its_patience(tmp_path):
    """A later distcc, with 2 s in place of the 300 that 3.1 cannot change."""
    if not shutil.which("distccd"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs distcc")
    (tmp_path / "unit.i").write_text("int answer = 42;")
    tunnel = tmp_path / "tunnel"
    tunnel.write_text(
        f"#!{sys.executable}\nimport sys; sys.path.insert(0, {str(TOP)!r})\n"
        "from jetbuild.agent.governor import sender\n"
        "sender.SIGN_SECONDS = 0.5; sys.exit(sender.tunnel('helper'))"
    )
    tunnel.chmod(0o755)
    (tmp_path / "distcc").mkdir()

    def help_slowly(listener):
        with listener.accept()[0] as link:
            sender.read_line(link)
            link.sendall(b"countersign\n")
            time.sleep(5)
            subprocess.run(["distccd", "--inetd", "--enable-tcp-insecure"], stdin=link, stdout=link)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=help_slowly, args=[listener], daemon=True).start()
        offer = f"{listener.getsockname()[1]} token countersign"
        env = os.environ | sender.settings(str(tmp_path), offer, "@helper/1,lzo") | {"DISTCC_IO_TIMEOUT": "2"}
        subprocess.run(
            ["distcc", "gcc", "-c", "unit.i", "-o", "unit.o"], cwd=tmp_path, env=env, check=True, timeout=60
        )
    assert b"answer" in (tmp_path / "unit.o").read_bytes()


def test_torchs_extension_builder_accepts_the_clang_8_that_built_torch(tmp_path):
    if subprocess.run(
        ["/usr/bin/python3", "-c", "import importlib.util as u; assert u.find_spec('torch')"]
    ).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "needs Debian 12's python3-torch, which is 1.13"
        )
    goal = stock_plan("tx2", "4.6", profile="torch-1.13", **{"with": ["torchvision", "apex"]}).goal
    # What clang 8 and nvcc 10.2 say of themselves.
    (tmp_path / "bin").mkdir()
    for name, says in {"clang++-8": "4.2.1", "nvcc": "release 10.2, V10.2.300"}.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\necho '{says}'")
        (tmp_path / "bin" / name).chmod(0o755)
    program = f"""import torch, torch.utils.cpp_extension as extension
torch.version.__version__, torch.version.cuda, extension.CUDA_HOME = "1.13.1", "10.2", "{tmp_path}"
compiler = "{tmp_path}/bin/clang++-8"
extension._check_cuda_version(compiler, extension.get_compiler_abi_compatibility_and_version(compiler)[1])"""

    def errors(env):
        return subprocess.run(["/usr/bin/python3", "-c", program], env=env, capture_output=True).stderr

    assert b"less than the minimum required version" in errors({})
    vision, apex = (compilation.switches(target.recipe) for target in goal.targets[1:])
    assert b"Error" not in errors(vision)
    assert vision["TORCH_DONT_CHECK_COMPILER_ABI"] == apex["TORCH_DONT_CHECK_COMPILER_ABI"]


def prepare(folder, plan):
    for command in plan.goal.targets[0].recipe.prepare:
        subprocess.run(["bash", "-ec", command], cwd=folder, check=True)


@pytest.mark.parametrize("profile", ["torch-1.0", "torch-1.4", "torch-1.6"])
def test_old_torch_is_told_where_psimd_is_so_that_it_clones_none(profile, tmp_path):
    (tmp_path / "cmake").mkdir()
    (tmp_path / "cmake/Dependencies.cmake").write_text('message("psimd: ${PSIMD_SOURCE_DIR}")\n')
    (tmp_path / "CMakeLists.txt").write_text("project(torch NONE)\ninclude(cmake/Dependencies.cmake)\n")
    prepare(tmp_path, stock_plan("tx2", "4.3", profile=profile))
    said = subprocess.run(["cmake", "."], cwd=tmp_path, capture_output=True, text=True).stderr
    assert f"psimd: {tmp_path}/third_party/psimd\n" in said


def test_old_qnnpack_gets_moves_that_gnus_assembler_takes(tmp_path):
    kernel = tmp_path / "aten/src/ATen/native/quantized/cpu/qnnpack/src/q8gemm/8x8-dq-aarch64-neon.S"
    kernel.parent.mkdir(parents=True)
    kernel.write_text("    MOV V8.4s, V9.4s\n    FMUL V8.4s, V8.4s, V4.4s\n")
    (tmp_path / "cmake").mkdir()
    (tmp_path / "cmake/Dependencies.cmake").touch()
    prepare(tmp_path, stock_plan("tx2", "4.4", profile="torch-1.6", enable=["qnnpack"]))
    assert kernel.read_text() == "    MOV V8.16b, V9.16b\n    FMUL V8.4s, V8.4s, V4.4s\n"


@pytest.mark.parametrize(("jetpack", "profile"), [("6.0", "torch-2.4"), ("6.1", "torch-2.8")])
def test_the_default_on_jetpack_6_is_one_that_was_seen_to_work(jetpack, profile):
    assert stock_plan("agx-orin", jetpack).summary()["profile"] == profile


@pytest.mark.parametrize(("profile", "is_warned"), [("torch-1.10", False), ("torch-1.11", True)])
def test_plan_says_that_python_3_8_on_jetpack_4_has_no_tensorrt(profile, is_warned):
    assert any("tensorrt" in note for note in stock_plan("nano", "4.6", profile=profile).notes) == is_warned
