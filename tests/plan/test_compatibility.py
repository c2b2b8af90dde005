"""Every module, JetPack and profile gives a plan or an explained refusal."""

from pathlib import Path

import compatibility

from jetbuild.board import jetpacks
from jetbuild.board.modules import MODULES
from jetbuild.config.options import Options
from jetbuild.plan import torch_choice

PAGE = Path(__file__).resolve().parents[2] / "docs" / "compatibility.md"


def every_plan():
    return [(name, plan) for _, plans in compatibility.plans() for name, plan in plans.items()]


def profiles_in(plan):
    return [target.recipe.lineage.name for target in plan.goal.targets]


def test_the_walk_leaves_nothing_out():
    for _, plans in compatibility.plans():
        assert {name for plan in plans.values() for name in profiles_in(plan)} == set(compatibility.LINEAGES)
    walked = {(kind.facts.module, version) for kind in compatibility.kinds() for version in kind.jetpacks}
    assert walked == {
        (m.name, release.version) for m in MODULES.values() for release in jetpacks.for_module(m)
    }


def test_each_gives_steps_up_to_verify_or_a_refusal_with_a_cure():
    for name, plan in every_plan():
        where = f"{name} on {plan.facts.host}"
        if plan.refusals:
            assert not plan.steps, where
            assert all(refusal.reason and refusal.fix for refusal in plan.refusals), where
        else:
            assert [step.name for step in plan.steps[-2:]] == ["install", "verify"], where


def test_every_profile_suits_some_board():
    suited = {name for _, plan in every_plan() if not plan.refusals for name in profiles_in(plan)}
    assert suited == set(compatibility.LINEAGES)


def test_the_default_is_never_refused():
    for kind, plans in compatibility.plans():
        default = torch_choice.newest(kind.facts, Options(), compatibility.TORCHES)
        assert not plans[default.name].refusals, kind.facts.host


def test_the_page_is_current():
    assert PAGE.read_text() == compatibility.page(), (
        "run: .venv/bin/python -m tests.compatibility > docs/compatibility.md"
    )
