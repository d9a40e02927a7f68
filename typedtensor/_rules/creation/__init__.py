"""Rules for ops that make new tensors."""
