"""mypy's own errors about tensors: rewording them, adding advice, and excusing some."""
