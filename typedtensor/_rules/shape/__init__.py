"""Rules for ops that move elements without changing them."""
