"""Tell the build, and the user's later shells, where CUDA and cuDNN are."""

import shlex

from jetbuild.agent.common import protocol
from jetbuild.agent.common.layout import BLOCK_BEGIN, BLOCK_END
from jetbuild.board.facts import Facts
from jetbuild.steps.model import Step


def variables(facts: Facts) -> dict[str, str]:
    found = {"CUDA_HOME": facts.cuda_home} if facts.cuda_home else {}
    if facts.cudnn:
        found |= {"CUDNN_LIB_DIR": facts.cudnn.lib_dir, "CUDNN_INCLUDE_DIR": facts.cudnn.include_dir}
    return found


def step(facts: Facts) -> Step | None:
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables(facts).items()]
    lines.append('export PATH="$CUDA_HOME/bin:$PATH"')
    lines.append('export LD_LIBRARY_PATH="$CUDA_HOME/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"')
    block = "\n".join([BLOCK_BEGIN, *lines, BLOCK_END])
    paths = [
        path for path, text in facts.login_files.items() if text.count(BLOCK_BEGIN) != 1 or block not in text
    ]
    shown = " and ".join(path.replace(facts.home, "~", 1) for path in paths)
    action = protocol.write_login_block(paths, lines)
    return Step("cudnn-env", f"note where CUDA and cuDNN are in {shown}", [action]) if paths else None
