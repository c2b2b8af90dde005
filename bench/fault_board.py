"""A virtual board on which a build has every step to run, and is watched from outside the product."""

import itertools
import json
import re
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import debs
import rig

from bench.harness import TOP
from jetbuild.agent.common.layout import BLOCK_BEGIN, BLOCK_END
from jetbuild.virtual import boards, power
from jetbuild.virtual.image import UID

HOME_MB = 600
PARTS, MODULES = 6, 100  # added to the toy, so that compiling and pip's part take a while
NEVER = float("inf")
WORK = "home/nvidia/.cache/jetbuild"
BUILD = f"{rig.TREES}/toy-1.0/src/build"
SITES = ("home/nvidia/.local/lib/python3.11/site-packages", "usr/local/lib/python3.11/dist-packages")
OWN_PROFILE = b"# caf\xe9\nexport MINE='$(kept)'"
# Every real compile ends in the assembler, and a hit in ccache does not. The sleep widens the step.
ASSEMBLER = '#!/bin/sh\necho "$(date +%s.%N) $*" >>/var/tmp/assembled\nsleep 0.2\nexec /usr/bin/as "$@"\n'
# The source is unpacked during `deps`. This keeps the end of that work for its own step.
TAR = """#!/bin/sh
/usr/bin/tar "$@" || exit
[ "$1" = --extract ] || exit 0
log=$(ls -d ~/.local/state/jetbuild/jobs/* | tail -1)/log
for try in $(seq 200); do sleep 0.1; grep -q '^==> source' "$log" && break; done
sleep 0.2
"""
NVCC = "#!/bin/sh\nsleep 0.2; echo '#!/bin/true' >check; chmod +x check\n"
CUDNN = "#define CUDNN_MAJOR 8\n#define CUDNN_MINOR 2\n#define CUDNN_PATCHLEVEL 1\n"
# Each process of a build inherits the lock, so one that outlived its job is noticed by the next.
COMMAND = """exec 9>>/var/tmp/building; flock -n 9 || echo overlap >&9
"$PYTHON" setup.py bdist_wheel -d "$JETBUILD_DIST"
"""
ANSWER = """
import base64, csv, glob, hashlib, os, toy
site = os.path.dirname(os.path.dirname(os.path.realpath(toy.__file__)))
rows = [row for row in csv.reader(open(glob.glob(site + "/toy-*/RECORD")[0])) if row[0].startswith("toy/")]
for name, digest, _ in rows:
    found = base64.urlsafe_b64encode(hashlib.sha256(open(site + "/" + name, "rb").read()).digest())
    assert not digest or digest == "sha256=" + found.decode().rstrip("="), name
print(toy.answer())
"""


class Subject:
    def __init__(self, name, folder):
        self.folder = folder
        cuda = folder / "cuda"
        _write(cuda / "version.txt", "CUDA Version 12.6.11\n")
        _write(cuda / "bin/nvcc", NVCC, 0o755)
        self.board = boards.up(boards.Spec(name, "tx2", "4.6", cuda=str(cuda), home_mb=HOME_MB))
        self.root = root = self.board.root
        self.init = self.board.init_pid
        _write(root / "usr/local/bin/as", ASSEMBLER, 0o755)
        _write(root / "usr/local/bin/tar", TAR, 0o755)
        _write(root / "usr/include/cudnn_version.h", CUDNN)
        _write(root / "usr/lib" / debs.TRIPLET / "libcudnn.so", "")
        rig.offer_deb(self.board, folder, "toy-helper")
        self.shell("chmod -R a+rX /srv/debs; rm -rf /etc/apt/sources.list.d/*; apt-get update")
        project = shutil.copytree(TOP / "tests/toy", folder / "toy")
        for number in range(PARTS):
            _write(project / f"src/part{number}.c", f"int part{number}(void) {{ return {number}; }}\n")
        for number in range(MODULES):
            _write(project / f"toy/module{number}.py", f"number = {number}\n")
        self.usual = rig.power(self.board)
        self.finished = {}

    def profile(self, bonus, pinned_cmake):
        """A version of the toy whose answer is 42 + bonus."""
        lines = [
            f"env.TOY_BONUS = {bonus}\ncuda = 'required'\nswap = true\napt.runtime = ['toy-helper']",
            f"command = '''{COMMAND}'''",
            "requires.cmake = '>=3.26,<4'" * pinned_cmake,
        ]
        return rig.extend(self.folder / "toy/toy.toml", self.folder, f"toy-{bonus}", "\n".join(lines))

    def shell(self, command, uid=0, check=True):
        """Cheaper than SSH, and out of the faults' way."""
        enter = ["nsenter", f"-t{self.init}", "-m", "-p", "-r", "-w", f"-S{uid}", f"-G{uid}"]
        env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/home/nvidia" if uid else "/root"}
        done = subprocess.run([*enter, "sh", "-ec", command], env=env, capture_output=True, text=True)
        assert not (check and done.returncode), done.stdout + done.stderr
        return (done.stdout + done.stderr).strip()

    def reset(self):
        """Undo all but the install and the downloads, so that every step is needed again."""
        gone = f"{rig.JOBS} {WORK}/trees {WORK}/tools {WORK}/wheels {WORK}/ccache"
        self.shell(f"rm -rf {gone}; dpkg --configure -a; dpkg --purge --force-all toy-helper")
        for name in ("assembled", "building"):
            _write(self.root / "var/tmp" / name, "", 0o666)
        (self.root / "home/nvidia/.profile").write_bytes(OWN_PROFILE)
        self.finished = {}
        self.flush()

    def flush(self):
        self.shell("sync -f /home")

    def reboot(self):
        power.on(self.board)
        self.root, self.init = self.board.root, self.board.init_pid

    def jobs(self):
        return sorted((self.root / rig.JOBS).glob("*"))

    def status(self):
        with suppress(OSError, ValueError, IndexError):
            return json.loads((self.jobs()[-1] / "status.json").read_text())
        return {}

    def is_being_replaced(self):
        return any((self.root / site / "~oy").exists() for site in SITES)

    def outside_pid(self, inside):
        for pid in self.board.cgroup.pids():
            with suppress(OSError):
                if re.search(rf"^NSpid:.*\d\t{inside}$", _proc(pid, "status"), re.M):
                    return pid
        return None

    def note_finished(self):
        """An object is finished once ninja has recorded it, or the extension once it is linked."""
        now = time.time()
        for name in self._recorded():
            self.finished.setdefault(name, now)

    def first_finished(self):
        return min((when for when in self.finished.values() if when < NEVER), default=None)

    def excuse_unwritten(self, governed):
        """Say how many finished objects a power cut may cost.

        Those whose record was not yet on the disk; without the governor, which flushes them, also those
        that were not there themselves.
        """
        deps = _read(self.root / BUILD / ".ninja_deps")
        kept = {name for name in self._recorded() if name.encode() in deps}
        lost = [
            name
            for name, when in self.finished.items()
            if when < NEVER and not (name in kept and (governed or self._is_on_disk(name)))
        ]
        self.finished.update(dict.fromkeys(lost, NEVER))
        return len(lost)

    def _is_on_disk(self, name):
        return any(path.stat().st_size for path in (self.root / BUILD).glob(f"**/{name}"))

    def _recorded(self):
        log = _read(self.root / BUILD / ".ninja_log").decode(errors="replace")
        names = set(re.findall(r"/([^/\t]+\.o)\t\w+\n", log))
        return names | ({"module.o"} if list((self.root / BUILD).glob("bdist.*/wheel/toy/_C*.so")) else set())

    def answer(self):
        """What the installed toy says, if its files are as its RECORD has them; else the error."""
        return self.shell(f"python3 -B <<'END'\n{ANSWER}\nEND", UID, check=False).splitlines()[-1]

    def profile_faults(self, blocks):
        """`blocks` are the numbers of jetbuild's blocks that it may have by now."""
        text = _read(self.root / "home/nvidia/.profile")
        block = (
            re.escape(f"\n{BLOCK_BEGIN}\n".encode())
            + rb"(export .*\n)+"
            + re.escape(f"{BLOCK_END}\n".encode())
        )
        rest, count = re.subn(block, b"", text)
        return [] if rest == OWN_PROFILE and count in blocks else [f"profile: {text!r}"]

    def overlaps(self):
        found = ["one-job: two builds ran at once"] if _read(self.root / "var/tmp/building") else []
        firsts = [job for job in self.jobs() if _read(job / "first.json")]
        for earlier, later in itertools.pairwise(firsts):
            began = json.loads(_read(later / "first.json"))["started"]
            if max(path.stat().st_mtime for path in earlier.iterdir()) > began:
                found.append(f"one-job: job {earlier.name} still wrote after job {later.name} began")
        return found

    def repeats(self):
        rows = re.findall(
            r"^(\S+) .*-o \S*?([^/\s]+\.o)\b", _read(self.root / "var/tmp/assembled").decode(), re.M
        )
        return [
            f"compiled-again: {name}" for when, name in rows if float(when) > self.finished.get(name, NEVER)
        ]

    def unrestored(self):
        swaps = _read(self.root / "proc/swaps").splitlines()[1:]
        left = {"swap", "changes.json"} & set(rig.leftovers(self.board))
        now = rig.power(self.board)
        return [f"restored: {now} {swaps} {left}"] if now != self.usual or swaps or left else []


def _write(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(text)
    path.chmod(mode)


def _read(path):
    with suppress(OSError):
        return path.read_bytes()
    return b""


def _proc(pid, name):
    return Path(f"/proc/{pid}/{name}").read_text()
