"""Lets `invoke` find jetbuild's tasks in a checkout."""

from jetbuild.tasks import namespace

__all__ = ["namespace"]
