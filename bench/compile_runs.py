"""Run the same compile step again and again on a virtual board, through the real planner and job."""

import sys
from contextlib import closing
from dataclasses import dataclass, replace

import tomli_w

from jetbuild import pool
from jetbuild.agent.common import protocol
from jetbuild.config.options import Options
from jetbuild.job import planner, runner
from jetbuild.job.remote import Board
from jetbuild.transport import connect

# The strongest recipe by hand: the compilers alone, under a fixed MAX_JOBS.
PLAIN = {"governor": False, "ccache": False}


@dataclass(frozen=True)
class Run:
    steps: dict[str, float]  # the seconds of each
    note: str

    @property
    def seconds(self):
        return self.steps["compile"]


class _Stderr:
    def say(self, text):
        print(text, file=sys.stderr)

    def show(self, status):
        pass


def write_profile(folder, name, **profile):
    path = folder / f"{name}.toml"
    path.write_text(tomli_w.dumps(profile))
    return path


def build(virtual, profile, **settings):
    """Every step of `build` up to the wheel, which is thrown away so that the next run compiles again."""
    options = Options.model_validate(
        {"profile": str(profile), "cpu_only": True, "swap": False, "clocks": False} | settings
    )
    virtual.ssh("rm -rf .cache/jetbuild/wheels")
    with closing(connect(virtual.name)) as transport:
        board = Board(transport, options)
        plan = planner.plan_for(planner.probe(board), options, board=board)
        plan = replace(plan, steps=[step for step in plan.steps if step.name not in ("install", "verify")])
        with pool.helping(board, list(map(connect, options.helpers)), plan.goal, _Stderr()):
            runner.run(board, plan, _Stderr())
        steps = board.call(protocol.current_job())["steps"]
    run = Run(
        {step["name"]: round(step["ended"] - step["started"], 2) for step in steps}, steps[-1].get("note", "")
    )
    print(f"{profile.stem} {settings}: {run.seconds} s. {run.note}", file=sys.stderr)
    return run
