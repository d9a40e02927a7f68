"""The ops that work element by element."""
