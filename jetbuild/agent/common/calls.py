"""How protocol.py declares a call, and how the agent binds its function to that declaration.

mypy holds both the caller and the function to the declared signature.
"""

from typing import Any, Callable, Generic, TypeVar

R = TypeVar("R")
MYPY = False  # Python 3.5 has neither TYPE_CHECKING nor the names below
if MYPY:
    from typing import Concatenate, ParamSpec
    from typing import TypedDict as TypedDict

    from .context import Context

    P = ParamSpec("P")
    Declaration = Callable[P, "Call[R]"]
    ActionFunction = Callable[Concatenate[Context, P], R]
else:

    def TypedDict(name, fields):
        return dict


MODULES = {}  # type: dict[str, str]  # for each call, the module that answers it
FUNCTIONS = {}  # type: dict[str, Any]  # of the modules that have been imported


class Call(Generic[R]):
    """One request to the agent, with its arguments. `R` is what it answers."""

    def __init__(self, signature: Any, args: "dict[str, Any]", root: bool) -> None:
        self.signature, self.name, self.args, self.root = signature, str(signature.__name__), args, root

    def as_dict(self) -> "dict[str, Any]":
        return {"call": self.name, "args": self.args, "root": self.root}


def declare(module: str, root: bool = False) -> "Callable[[Callable[P, R]], Declaration[P, R]]":
    """Calling the result makes a `Call`. In a job, one that needs `root` is run by the keeper."""

    def decorate(signature: Any) -> Any:
        def make(*args: object, **named: object) -> "Call[Any]":
            return Call(signature, dict(zip(signature.__code__.co_varnames, args), **named), root)

        make.__name__ = signature.__name__
        MODULES[signature.__name__] = module
        return make

    return decorate


def answers(declared: "Declaration[P, R]") -> "Callable[[Callable[P, R]], Callable[P, R]]":
    """For the function that answers a call at once."""
    return lambda function: FUNCTIONS.setdefault(declared.__name__, function)


def performs(declared: "Declaration[P, R]") -> "Callable[[ActionFunction[P, R]], ActionFunction[P, R]]":
    """For the function that is an action of a job, and so takes a context first."""
    return lambda function: FUNCTIONS.setdefault(declared.__name__, function)
