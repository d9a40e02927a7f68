"""A tensor that an earlier release pickled opens, in a process that has imported nothing else."""

import subprocess
import sys
from pathlib import Path

SAMPLE = Path(__file__).parent / "samples" / "tensors-0.1.pickle"
SCRIPT = """
import pickle, sys
plain, parameter = pickle.load(open(sys.argv[1], "rb"))
assert (plain + 1).tolist() == [[1, 2, 3], [4, 5, 6]] and plain.stride() == (3, 1)
assert type(parameter).__name__ == "Parameter" and parameter.requires_grad
"""


def test_tensors_of_the_first_release():
    subprocess.run([sys.executable, "-c", SCRIPT, SAMPLE], check=True)
