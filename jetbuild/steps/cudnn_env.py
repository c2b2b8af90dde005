"""Tell the build, and the user's later shells, where CUDA and cuDNN are."""

import shlex

from jetbuild.agent.shell_profile import BEGIN, END
from jetbuild.board.facts import Facts
from jetbuild.steps.model import Action, Step


def variables(facts: Facts) -> dict[str, str]:
    found = {"CUDA_HOME": facts.cuda_home} if facts.cuda_home else {}
    if facts.cudnn:
        found |= {"CUDNN_LIB_DIR": facts.cudnn.lib_dir, "CUDNN_INCLUDE_DIR": facts.cudnn.include_dir}
    return found


def step(facts: Facts) -> Step | None:
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables(facts).items()]
    lines.append('export PATH="$CUDA_HOME/bin:$PATH"')
    lines.append('export LD_LIBRARY_PATH="$CUDA_HOME/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"')
    if facts.shell_profile.count(BEGIN) == 1 and "\n".join([BEGIN, *lines, END]) in facts.shell_profile:
        return None
    return Step(
        "cudnn-env",
        "note where CUDA and cuDNN are in ~/.profile",
        [Action("shell_profile.update", {"lines": lines})],
    )
