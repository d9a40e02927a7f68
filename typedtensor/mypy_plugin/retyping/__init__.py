"""Keeping the types of variables and attributes true as they change."""
