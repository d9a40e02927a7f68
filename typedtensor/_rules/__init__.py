"""What each op does to dtypes and shapes. The runtime and the mypy plugin both ask here.

A rule is a plain function that takes its op's parameters, under the same names and defaults,
with a `Spec` for each tensor. It may leave out those that it does not read. It always sees
concrete dtypes and ranks, but any integer may be symbolic or unknown (see `dims`).
"""
