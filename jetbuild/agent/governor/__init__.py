"""Admit compiles as memory allows, and send some to helpers."""
