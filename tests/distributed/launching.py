"""Starting jobs on this host."""

import os
import shutil
import subprocess
import sys
import sysconfig

from tests.support.checker import ROOT

# Far more than any job needs: it only turns a hang into a failure.
PATIENCE = 300


def launch(ranks, *arguments, options=(), **environment):
    """Run Python under mpiexec, or with no launcher if `ranks` is None."""
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
    launcher = [] if ranks is None else [mpiexec, *options, "-n", str(ranks)]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"} | environment
    with subprocess.Popen(
        [*launcher, sys.executable, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=ROOT,
        env={name: value for name, value in environment.items() if value is not None},
    ) as job:
        try:
            # This also waits for any process that outlives the job and still has its output.
            output, errors = job.communicate(timeout=PATIENCE)
        except BaseException:
            job.terminate()  # mpiexec passes this on
            raise
    return subprocess.CompletedProcess(job.args, job.returncode, output, errors)
