"""Running code in a fresh interpreter, for what is settled at import or cannot be undone."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import typedtensor as tt


def printed_by(code, **variables):
    """What some code prints. A variable that is None is taken out of its environment."""
    environment = {name: value for name, value in (os.environ | variables).items() if value}
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        cwd=Path(tt.__file__).parents[1],
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
