"""The fastest power mode that needs no reboot, and full clocks."""

from jetbuild.board.facts import Facts, PowerMode
from jetbuild.steps.model import Action, Step


def _speed(mode: PowerMode) -> tuple[int, int, bool, int]:
    return mode.cores, mode.cpu_khz, "MAXN" in mode.name, mode.id


def fastest_mode(facts: Facts) -> PowerMode | None:
    present = next((mode for mode in facts.power_modes if mode.id == facts.power_mode), None)
    if present is None:
        return None
    reachable = [mode for mode in facts.power_modes if mode.gpu_mask == present.gpu_mask]
    return max(reachable, key=_speed)


def step(facts: Facts, keep: bool = False) -> Step | None:
    best = fastest_mode(facts)
    switch = best if best and best.id != facts.power_mode else None
    raised = facts.changes.get("clocks")
    if (raised and raised.keep) or not (switch or facts.clock_script):
        return None
    parts = [f"switch to power mode {switch.name}"] if switch else []
    parts += ["raise the clocks"] if facts.clock_script else []
    # After a job that was cut short, the fast mode is the present one but must be set again.
    mode = best if raised else switch
    arguments = {"mode": mode and mode.id, "script": facts.clock_script, "user": facts.user, "keep": keep}
    title = " and ".join(parts)
    if best and (top := max(facts.power_modes, key=_speed)) != best:
        title += f" (power mode {top.name} is faster, but needs a reboot)"
    return Step("clocks", title, [Action("clocks.raise_all", arguments, root=True)])


def set_time(facts: Facts) -> Step:
    action = Action("clocks.shift_time", {"seconds": -facts.clock_skew}, root=True)
    return Step("set-clock", "set the date from the workstation", [action])


def restore(everything: bool) -> Step:
    action = Action("changes.undo", {"everything": everything}, root=True)
    return Step("restore", "put swap, clocks and power mode back", [action])
