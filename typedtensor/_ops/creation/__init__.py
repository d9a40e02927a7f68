"""The ops that make new tensors."""
