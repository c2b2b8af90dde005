"""Read a board without changing it."""
