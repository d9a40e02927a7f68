"""Writes what must be spelt out for type checkers. Nothing that it writes is read at run time."""
