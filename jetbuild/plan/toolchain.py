"""Choose the interpreter and compilers, and describe the platform that results."""

from dataclasses import replace

from jetbuild.board.facts import Facts, Python
from jetbuild.board.jetpacks import SYSTEMS
from jetbuild.config.catalog import Lineage
from jetbuild.config.options import Options
from jetbuild.config.recipe import Package, Platform, matches
from jetbuild.config.versions import minor
from jetbuild.errors import BadInput
from jetbuild.steps.model import Tools


def stock_tools(facts: Facts, options: Options) -> Tools:
    python = facts.pythons.get(options.python or "python3")
    if python is None:
        raise BadInput(
            f"{facts.host} has no working Python called {options.python!r}.",
            "Give --python a command, the path of an interpreter or environment, or a pyenv or conda name.",
        )
    system = SYSTEMS.get(facts.os)
    return Tools(python, "gcc", "g++", facts.gcc or (system.gcc if system else None), None, [], [], False)


def _names(version: str) -> tuple[str, str]:
    return f"python{minor(version)}", f"/usr/bin/python{minor(version)}"


def _awaited(facts: Facts, options: Options, main: Package) -> Tools | None:
    """The board's own tools, where --python names the interpreter that a toolchain is yet to bring."""
    system = SYSTEMS.get(facts.os)
    if not options.python or facts.pythons.get(options.python) or not system:
        return None
    own = Python(path="/usr/bin/python3", version=system.python)
    tools = stock_tools(facts.model_copy(update={"pythons": {options.python: own}}), options)
    as_it_is = platform(facts, options, tools, main.lineage, None)
    chains = (chain for file in main.lineage.files for chain in file.profile.toolchains if chain.python)
    is_brought = any(
        options.python in _names(str(c.python)) and matches(c.condition, as_it_is, main) for c in chains
    )
    return tools if is_brought else None


def choose_tools(facts: Facts, options: Options, main: Package) -> Tools:
    """Companions share the tools of the main package, since they link against it."""
    tools = _awaited(facts, options, main) or stock_tools(facts, options)
    as_it_is = platform(facts, options, tools, main.lineage, tools.python.packages.get("torch"))
    for chain in (chain for file in main.lineage.files for chain in file.profile.toolchains):
        if not matches(chain.condition, as_it_is, main):
            continue
        tools = replace(
            tools,
            apt_build=tools.apt_build + chain.apt.build,
            apt_runtime=tools.apt_runtime + chain.apt.runtime,
            from_toolchain=True,
        )
        if (
            chain.python
            and (not options.python or not facts.pythons.get(options.python))
            and minor(chain.python) != tools.python.minor
        ):
            command = f"python{minor(chain.python)}"
            python = facts.pythons.get(command) or Python(path=f"/usr/bin/{command}", version=chain.python)
            tools = replace(tools, python=python)
        if chain.gcc:
            major = chain.gcc.split(".")[0]
            tools = replace(tools, cc=f"gcc-{major}", cxx=f"g++-{major}", gcc=chain.gcc, clang=None)
        if chain.clang:
            major = chain.clang.split(".")[0]
            tools = replace(tools, cc=f"clang-{major}", cxx=f"clang++-{major}", gcc=None, clang=chain.clang)
    return tools


def platform(
    facts: Facts,
    options: Options,
    tools: Tools,
    lineage: Lineage,
    torch: str | None,
    cuda_allowed: bool = True,
) -> Platform:
    with_cuda = cuda_allowed and not options.cpu_only and lineage.get("cuda") != "never"
    return Platform(
        os=facts.os,
        arch=facts.arch,
        python=tools.python.version,
        gcc=tools.gcc,
        clang=tools.clang,
        cuda=facts.cuda if with_cuda else None,
        cudnn=facts.cudnn.version if with_cuda and facts.cudnn else None,
        gpu=facts.gpu if with_cuda else None,
        torch=torch,
        with_cuda=with_cuda,
    )
