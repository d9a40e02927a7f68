"""Every op that PyTorch shares, timed at a large and a tiny size."""
