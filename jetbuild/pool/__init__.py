"""Lend a board other machines' processors, through distcc over SSH."""

from jetbuild.pool.lending import helping

__all__ = ["helping"]
