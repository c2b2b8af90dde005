"""A virtual board that is lived in: random edits, damage, the user's own pip, and our commands.

After every step, a success must mean that the user's shell imports what a clean build gives, nothing of
the user's may have changed unless the plan named it, and `provision --check` must agree with the truth.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from rig import PIP, SITE, give_index, pure, wheel

from jetbuild.virtual import boards

TOP = Path(__file__).resolve().parent.parent
VERSIONS = ("1.0", "2.0", "3.0")
NEEDS = {"wire": VERSIONS, "wire>=2": VERSIONS[1:], "wire==1.0": VERSIONS[:1], "wire==3.0": VERSIONS[2:]}
# As setuptools does, this build knows nothing of headers.
COMMAND = "[ -e app/made.py ] || gcc -E -P -DSETTING=$SETTING -xc made.in -o app/made.py"
PATCH = "--- a/n.h\n+++ b/n.h\n@@ -1 +1 @@\n-#define N 0\n+#define N {}\n"
NEW_FILE = "--- /dev/null\n+++ b/app/extra.py\n@@ -0,0 +1 @@\n+1\n"
HARMS = {
    "edit": f"sed -i s/42/43/ {SITE}/app/__init__.py",
    "zero": f"f={SITE}/app/made.py; [ ! -e $f ] || head -c $(stat -c%s $f) /dev/zero | dd of=$f conv=notrunc",
    "delete": f"rm {SITE}/app/made.py",
    "uninstall": "python3 -m pip uninstall -y --break-system-packages app",
}
# Written apart from the agent: what the user's own shell finds.
LOOK = """
import importlib.metadata as metadata, json, os
found = {name: each.version for name in ("wire", "cloud") for each in metadata.distributions(name=name)}
try:
    import app, app.made, wire
    has_extra = "extra.py" in os.listdir(app.__path__[0])
    found["app"] = [app.VALUE, app.SOURCE, app.made.n, app.made.setting, has_extra]
except Exception:
    found["app"] = None
print(json.dumps(found))
"""


BUILD, PROVISION, UPDATE = ("build", "--host", "tx2"), ("provision",), ("provision", "--update")
CHANGE = (
    st.tuples(st.sampled_from(["source", "patch", "setting"]), st.integers(0, 2))
    | st.tuples(st.just("extra"), st.booleans())
    | st.tuples(st.just("needs"), st.sampled_from(sorted(NEEDS)))
)
# Each is the name of a method of `LivedIn`, and its arguments.
STEP = st.one_of(
    st.tuples(st.just("edit"), CHANGE, st.sampled_from([None, BUILD, UPDATE])),
    st.tuples(st.just("damage"), st.sampled_from(sorted(HARMS))),
    st.tuples(st.just("source_ros"), st.sampled_from([False, False, True])),
    st.tuples(st.just("pip_install"), st.sampled_from(VERSIONS), st.booleans()),
    st.tuples(st.just("command"), st.sampled_from([BUILD, PROVISION, UPDATE])),
    st.tuples(st.just("verify")),
)


class LivedIn:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp())
        self.board = boards.up(boards.Spec("tx2", jetpack="4.6"))
        index = give_index(self.board)
        for version in VERSIONS:
            wheel(index, "wire", version)
        wheel(index, "cloud", "1.0", ("wire<3",))
        (self.board.root / "tmp/look.py").write_text(LOOK)
        (self.folder / "lab.toml").write_text('[boards.tx2]\nprofile = "p.toml"\nclocks = false\n')
        self.inputs = {"source": 0, "patch": 0, "extra": False, "setting": 0, "needs": "wire"}
        self.users = {}  # the versions that the user installed
        self.locked = self.locked_wire = None  # the inputs from which the lock was made
        self.is_hidden = False
        self.outcomes = Counter()
        self.write()

    def close(self):
        boards.down("tx2")
        shutil.rmtree(self.folder)

    def write(self):
        now = self.inputs
        patches = ["n.patch"] * bool(now["patch"]) + ["extra.patch"] * now["extra"]
        more = f'patches = {patches}\nenv.SETTING = {now["setting"]}\npip.runtime = ["{now["needs"]}"]'
        profile = pure(self.folder, "app", more=more, code=f"import wire\nSOURCE = {now['source']}\n")
        profile.write_text(profile.read_text().replace('"true"', repr(COMMAND)))
        (self.folder / "src/n.h").write_text("#define N 0\n")
        (self.folder / "src/made.in").write_text('#include "n.h"\nn = N\nsetting = SETTING\n')
        (self.folder / "n.patch").write_text(PATCH.format(now["patch"]))
        (self.folder / "extra.patch").write_text(NEW_FILE)

    def run(self, *words):
        argv = [sys.executable, "-m", "invoke", "--search-root", TOP, *words]
        done = subprocess.run(argv, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode in (0, 1, 3) and "Traceback (most" not in done.stderr[:20], done
        return done

    def look(self):
        return json.loads(self.board.ssh("bash -lic 'python3 -B /tmp/look.py'").stdout.splitlines()[-1])

    @staticmethod
    def clean_build(inputs):
        return [42, inputs["source"], inputs["patch"], inputs["setting"], inputs["extra"]]

    def edit(self, change, then):
        self.inputs.update([change])
        self.write()
        if then:
            self.command(then)

    def damage(self, harm):
        self.board.ssh(HARMS[harm], check=False)

    def source_ros(self, is_hidden):
        self.is_hidden = is_hidden
        self.board.ssh(
            "mkdir -p ros/app; touch ros/app/__init__.py; sed -i /PYTHONPATH/d .bashrc; cat >>.bashrc",
            "export PYTHONPATH=~/ros\n" * is_hidden,
        )

    def pip_install(self, version, with_cloud):
        self.users = {"wire": version} | ({"cloud": "1.0"} if with_cloud and version < "3" else {})
        wanted = " ".join(f"{name}=={each}" for name, each in self.users.items())
        self.board.ssh(f"rm -rf {SITE}/cloud*; {PIP} --force-reinstall {wanted}")

    def command(self, words):
        planned, done = self.run("--dry", *words), self.run(*words)
        self.outcomes["refused" if done.returncode else "changed" if ": done" in done.stdout else "idle"] += 1
        renews = words[0] == "provision" and ("--update" in words or not self.locked)
        inputs = self.locked if words == ("provision",) and self.locked else dict(self.inputs)
        if "wrote lab.lock" in done.stdout:
            assert renews, done
            self.locked = inputs
            self.locked_wire = re.search(r'wire\]\nversion = "(.*)"', (self.folder / "lab.lock").read_text())[
                1
            ]
        found = self.look()
        is_named = f"Your wire {self.users.get('wire')} will be replaced" in planned.stdout
        if is_named and found.get("wire") != self.users["wire"]:
            del self.users["wire"]
        # The only excuses: ROS comes first, or the user's cloud cannot live with the wire that is needed.
        is_excused = self.is_hidden or ("cloud" in self.users and "would break your cloud" in done.stderr)
        assert done.returncode == 0 or is_excused, done
        if done.returncode == 0:
            assert found["app"] == self.clean_build(inputs), done
            assert found["wire"] in NEEDS[inputs["needs"]], done

    def verify(self):
        works = (self.look()["app"] or [None])[0] == 42
        assert (self.run("verify", "--host", "tx2").returncode == 0) == works

    def the_users_packages_are_as_they_were_and_check_tells_the_truth(self):
        found = self.look()
        assert {name: found.get(name) for name in self.users} == self.users
        assert "cloud" not in found or found["wire"] < "3"
        wires = NEEDS[self.inputs["needs"]] if "wire" in self.users else [self.locked_wire]
        truth = self.locked == self.inputs and found["app"] == self.clean_build(self.inputs)
        checked = self.run("provision", "--check")
        assert (checked.returncode == 0) == (truth and found.get("wire") in wires), (found, checked)


def life(number: int, steps: int) -> list[tuple]:
    """The most varied of many lists of steps.

    Hypothesis begins with lists that repeat one step, and a board is too slow to live through them all.
    """
    drawn = []

    @seed(number)
    @settings(
        max_examples=60, database=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    @given(st.lists(STEP, min_size=steps, max_size=steps))
    def draw(each):
        drawn.append(each)

    draw()
    return max(drawn, key=lambda each: (len({name for name, *_ in each}), len(set(each))))


def run(steps: list[tuple]) -> Counter:
    """Gives the number of steps of each kind, and of our commands by their outcome."""
    with closing(LivedIn()) as board:
        for number, (name, *arguments) in enumerate([("command", PROVISION), *steps]):
            try:
                getattr(board, name)(*arguments)
                board.the_users_packages_are_as_they_were_and_check_tells_the_truth()
            except AssertionError as error:
                error.add_note(f"After {number} steps: {steps[:number]}")
                raise
        return Counter(name for name, *_ in steps) + board.outcomes
