"""Asking the rules about values that are only partly known."""
