"""The meaning of Python's statements and expressions, for values that are partly known."""
