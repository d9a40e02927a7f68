"""The ops that move elements without changing them."""
