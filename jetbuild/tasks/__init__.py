"""The tasks: arguments in, exit codes out."""

from invoke.collection import Collection

from jetbuild.tasks import build, describe, diagnose, jobs, steps, virtual

namespace = Collection(virtual)
for module in (build, describe, diagnose, jobs, steps):
    for task in Collection.from_module(module).tasks.values():
        namespace.add_task(task)


def main() -> None:
    from importlib.metadata import version

    from invoke.program import Program

    Program(namespace=namespace, name="jetbuild", binary="jetbuild", version=version("jetbuild")).run()
