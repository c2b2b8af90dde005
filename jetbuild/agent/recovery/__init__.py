"""Undo and repair what a fault left behind."""
