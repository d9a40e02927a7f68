"""The compiled CPU kernels. Importing this package offers each through `accelerates`."""
