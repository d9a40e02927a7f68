"""Losses. Where PyTorch has deprecated arguments, those after them are passed by keyword."""
