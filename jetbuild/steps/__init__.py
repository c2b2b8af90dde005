"""One file a step: whether it is needed, and the actions that do it. No I/O."""
