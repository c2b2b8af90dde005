"""Runs on the board, on the standard library of Python 3.5, and imports nothing from the rest.

Generic types in annotations are quoted, since 3.5 would evaluate them.
"""
