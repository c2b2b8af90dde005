"""A plan: one job for one machine, or the reasons for refusing it."""

from dataclasses import dataclass, field
from typing import Any

from jetbuild.board.facts import Facts
from jetbuild.errors import Refused
from jetbuild.plan import rules
from jetbuild.plan.rules import Refusal
from jetbuild.steps import compilation
from jetbuild.steps.model import Goal, Step


@dataclass(frozen=True)
class Plan:
    facts: Facts
    title: str
    key: str  # the same for every request that the same job would satisfy
    steps: list[Step]
    goal: Goal | None = None
    refusals: list[Refusal] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def refusal(self) -> Refused | None:
        if not self.refusals:
            return None
        reasons = "\n".join(f"- {refusal.reason}\n  {refusal.fix}" for refusal in self.refusals)
        forceable = all(refusal.forceable for refusal in self.refusals)
        return Refused(f"refused, and nothing was changed:\n{reasons}", "--force overrides this." * forceable)

    def check(self) -> None:
        if refusal := self.refusal():
            raise refusal

    def summary(self) -> dict[str, Any]:
        goal = self.goal
        assert goal is not None
        main = goal.targets[0]
        return {
            "host": self.facts.host,
            "ok": not self.refusals,
            "profile": main.recipe.lineage.name,
            "python": goal.tools.python.path,
            "steps": [{"name": step.name, "title": step.title, "root": step.root} for step in self.steps],
            "env": compilation.environment(goal, main),
            "patches": [patch.name for target in goal.targets for patch in target.recipe.patches],
            "packages": [
                {
                    "profile": t.recipe.lineage.name,
                    "version": t.recipe.lineage.version,
                    "key": t.key,
                    "from": t.origin,
                    "features": {name: name in t.recipe.enabled for name in t.recipe.lineage.features},
                }
                for t in goal.targets
            ],
            "disk_mb": rules.disk_needed_mb(goal),
            "refusals": [{"reason": refusal.reason, "fix": refusal.fix} for refusal in self.refusals],
            "notes": self.notes,
        }
