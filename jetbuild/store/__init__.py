"""Wheels and downloads on the workstation, by hash."""
