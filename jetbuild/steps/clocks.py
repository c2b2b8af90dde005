"""The fastest power mode that needs no reboot, and full clocks."""

from jetbuild.agent.common import protocol
from jetbuild.board.facts import Facts, PowerMode
from jetbuild.errors import Refused
from jetbuild.steps.model import Step


def _speed(mode: PowerMode) -> tuple[int, int, bool, int]:
    return mode.cores, mode.cpu_khz, "MAXN" in mode.name, mode.id


def _fastest(modes: list[PowerMode]) -> PowerMode:
    return max(modes, key=_speed)


def _asked_for(facts: Facts, asked: str, reachable: list[PowerMode]) -> PowerMode:
    found = next((m for m in facts.power_modes if asked.upper() in (m.name.upper(), str(m.id))), None)
    if not found or found not in reachable:
        why = "needs a reboot" if found else "does not exist on this board"
        raise Refused(
            f"The power mode {asked!r} {why}.", f"Choose from: {', '.join(mode.name for mode in reachable)}."
        )
    return found


def _choose(facts: Facts, usual: PowerMode, asked: str | None) -> tuple[PowerMode, str]:
    """The mode to build in, and why it is not a faster one."""
    reachable = [mode for mode in facts.power_modes if mode.gpu_mask == usual.gpu_mask]
    if asked:
        return _asked_for(facts, asked, reachable), ""
    best, top = _fastest(reachable), _fastest(facts.power_modes)
    # Where a board comes at full speed, as a Nano does, its owner slowed it to spare a weak power supply.
    if best != usual and best.id == facts.default_power_mode:
        return usual, f" (power mode {usual.name} is kept; --power-mode {best.name} is faster)"
    return best, f" (power mode {top.name} is faster, but needs a reboot)" * (top != best)


def step(facts: Facts, asked: str | None, keep: bool = False) -> Step | None:
    # After a job that was cut short, the present mode is that job's, and `restore` is about to undo it.
    raised = facts.changes.get("clocks")
    usual_id = raised.details.mode if raised and raised.details.mode is not None else facts.power_mode
    usual = next((mode for mode in facts.power_modes if mode.id == usual_id), None)
    mode, remark = _choose(facts, usual, asked) if usual else (None, "")
    if raised and raised.keep and not (asked and mode and mode.id != facts.power_mode):
        return None
    switch = mode if mode != usual else None
    parts = [f"switch to power mode {switch.name}"] if switch else []
    parts += ["raise the clocks"] if facts.clock_script else []
    if not parts:
        return None
    action = protocol.raise_clocks(switch.id if switch else None, facts.clock_script, facts.user, keep)
    return Step("clocks", " and ".join(parts) + remark, [action])


def set_time(facts: Facts) -> Step:
    return Step("set-clock", "set the date from the workstation", [protocol.shift_time(-facts.clock_skew)])


def restore(everything: bool) -> Step:
    action = protocol.undo_changes(everything)
    return Step("restore", "put swap, clocks and power mode back", [action], relieves=True)
