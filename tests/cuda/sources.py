"""Our `.cu` files, and the kernels in a program."""

import re
from pathlib import Path

FILES = sorted((Path(__file__).parents[2] / "kernels" / "cuda").glob("*.cu"))


def kernel_names(code):
    return re.findall(r'extern "C"\s+__global__\s+void\s+(\w+)', code)
