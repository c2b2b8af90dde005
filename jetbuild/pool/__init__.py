"""Lend a board other machines' processors, through distcc over SSH."""

from jetbuild.pool.desk import helping

__all__ = ["helping"]
