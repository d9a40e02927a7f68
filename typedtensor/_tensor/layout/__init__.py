"""How a tensor seems to lie in memory, which is always as it would in PyTorch.

A tensor's array lies however its kernel left it: images channels-last, for one. What a program
sees is `tensor._strides`, which ops work out as PyTorch does, and which is None for the usual
row-major order. Where the two differ the tensor is in disguise, until somebody could tell.
"""
