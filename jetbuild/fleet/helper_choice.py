"""Who helps a builder to compile: the hosts that were named, or else the boards that wait for its wheel."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from jetbuild.board.facts import Facts
from jetbuild.config.lab import Lab
from jetbuild.config.options import Options
from jetbuild.fleet import selection
from jetbuild.fleet.election import Election
from jetbuild.job.remote import Board
from jetbuild.job.runner import Watcher
from jetbuild.plan import order
from jetbuild.plan.model import Plan
lazy from jetbuild.pool import helping


class HelperChoice:
    def __init__(self, lab: Lab | None, election: Election) -> None:
        self.lab, self.election = lab, election
        self._able: dict[str, str] = {}  # each board's boot id

    def consider(self, facts: Facts) -> None:
        if {"distcc", "g++"} <= facts.debs.keys() and not (facts.job and facts.job.state == "running"):
            self._able[facts.host] = facts.boot_id

    def added_to(self, plan: Plan) -> Plan:
        assert plan.goal is not None
        others = {name for name, boot_id in self._able.copy().items() if boot_id != plan.facts.boot_id}
        idle = others & self.election.waiting_for(plan.facts.host)
        options = plan.goal.options
        if plan.refusals or not plan.goal.builds or not idle or "helpers" in options.model_fields_set:
            return plan
        options = options.model_copy(update={"helpers": sorted(idle)})
        return replace(order.for_task(replace(plan.goal, options=options), "build"), notes=plan.notes)

    @contextmanager
    def helping(self, board: Board, plan: Plan, watcher: Watcher) -> Iterator[None]:
        goal = plan.goal
        with ExitStack() as stack:
            if goal and goal.builds and (names := [n for n in goal.options.helpers if n != board.name]):
                helpers = selection.select(names, [], self.lab, Options(), whole_lab=False)
                links = [stack.enter_context(closing(helper.transport)) for helper in helpers]
                stack.enter_context(helping(board, links, goal, watcher))
            yield
