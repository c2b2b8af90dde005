"""Who helps a builder to compile: the hosts that were named, or else the boards that wait for its wheel."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from jetbuild.board.facts import Facts
from jetbuild.config.lab import Lab
from jetbuild.config.options import Options
from jetbuild.fleet import selecting
from jetbuild.fleet.turns import Turns
from jetbuild.job.remote import Board
from jetbuild.job.running import Watcher
from jetbuild.plan import ordering
from jetbuild.plan.ordering import Plan


class Volunteers:
    def __init__(self, lab: Lab | None, turns: Turns) -> None:
        self.lab, self.turns = lab, turns
        self._able: dict[str, str] = {}  # each board's boot id

    def consider(self, facts: Facts) -> None:
        if {"distcc", "g++"} <= facts.debs.keys() and not (facts.job and facts.job.state == "running"):
            self._able[facts.host] = facts.boot_id

    def added_to(self, plan: Plan) -> Plan:
        assert plan.scene is not None
        others = {name for name, boot_id in self._able.copy().items() if boot_id != plan.facts.boot_id}
        idle = others & self.turns.waiting_for(plan.facts.host)
        options = plan.scene.options
        if plan.refusals or not plan.scene.builds or not idle or "helpers" in options.model_fields_set:
            return plan
        options = options.model_copy(update={"helpers": sorted(idle)})
        return replace(ordering.for_task(replace(plan.scene, options=options), "build"), notes=plan.notes)

    @contextmanager
    def helping(self, board: Board, plan: Plan, watcher: Watcher) -> Iterator[None]:
        scene = plan.scene
        with ExitStack() as stack:
            if scene and scene.builds and (names := [n for n in scene.options.helpers if n != board.name]):
                from jetbuild.pool import helping

                helpers = selecting.select(names, [], self.lab, Options(), whole_lab=False)
                links = [stack.enter_context(closing(helper.transport)) for helper in helpers]
                stack.enter_context(helping(board, links, scene, watcher))
            yield
