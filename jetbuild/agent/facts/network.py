"""Whether the board can possibly reach the internet."""

from ..common import files


def has_route() -> bool:
    """True with a default route, or any gateway. It sends nothing."""
    routes = [line.split() for line in files.read("/proc/net/route").splitlines()[1:]]
    routes6 = [line.split() for line in files.read("/proc/net/ipv6_route").splitlines()]
    return any(row[1] == "00000000" or row[2] != "00000000" for row in routes) or any(
        row[1] == "00" and row[-1] != "lo" for row in routes6
    )
