"""Rules for ops that work element by element."""
