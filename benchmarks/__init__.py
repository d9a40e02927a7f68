"""Times typedtensor against PyTorch eager. Run `python -m benchmarks --help`."""
