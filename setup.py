"""Builds the CPU kernels, once for each instruction set. The rest is in pyproject.toml.

The kernels are optional: where they cannot be compiled, the package runs on numpy alone, and
a note that is installed in their place says why.
"""

import os
import platform
import re
import shutil
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.errors import CCompilerError


def apple_architectures():
    """What `-arch` flags ask for. A universal2 Python compiles each file for two at once."""
    given = [sysconfig.get_config_var("CFLAGS"), os.getenv("CFLAGS"), os.getenv("CXXFLAGS")]
    return re.findall(r"-arch\s+(\w+)", os.getenv("ARCHFLAGS") or " ".join(filter(None, given)))


def x86_flags(*features):
    """The flags that turn features on, and that a compile for ARM beside it does not see."""
    scope = ["-Xarch_x86_64"] if apple_architectures() else []
    return [flag for feature in features for flag in (*scope, f"-m{feature}")]


INSTRUCTION_SETS = {"baseline": []}
if {"x86_64", "amd64"} & set(apple_architectures() or [platform.machine().lower()]):
    INSTRUCTION_SETS["avx2"] = x86_flags("avx2", "fma", "f16c")
    INSTRUCTION_SETS["avx512"] = x86_flags("avx512f", "avx512vl", "avx512bw", "avx512dq", "fma")

# TYPEDTENSOR_BUILDS can name fewer. The baseline must be one, since it finds out what else can run.
BUILDS = os.environ.get("TYPEDTENSOR_BUILDS", "").split() or INSTRUCTION_SETS

FLAGS = ["-std=c++17", "-pthread", "-fvisibility=hidden", "-ffp-contract=fast", "-fno-math-errno"]

# A compiler's or a linker's line that gives the cause of its failure.
COMPLAINT = re.compile(r"\berror:|\bld: ")


def kernels_for(instruction_set):
    """The extension that is built for one instruction set."""
    name = f"_{instruction_set}"
    return Extension(
        f"typedtensor._backend.cpu.{name}",
        sources=sorted(path.as_posix() for path in Path("kernels/cpu").glob("*.cpp")),
        depends=["setup.py", *sorted(path.as_posix() for path in Path("kernels/cpu").glob("*.h"))],
        include_dirs=[numpy.get_include()],
        define_macros=[("MODULE_NAME", f'"{name}"'), ("MODULE_INITIALIZER", f"PyInit_{name}")],
        extra_compile_args=FLAGS + INSTRUCTION_SETS[instruction_set],
        extra_link_args=["-pthread"],
        optional=True,
    )


def is_stale(target, sources):
    """Whether a file is missing, or older than any that it is made from."""
    return not os.path.exists(target) or os.path.getmtime(target) < max(
        map(os.path.getmtime, sources)
    )


@contextmanager
def copied_errors():
    """A list that gets the lines which child processes write to stderr, once they are done."""
    lines, original = [], os.dup(2)
    with tempfile.TemporaryFile("a+", errors="replace") as file:
        os.dup2(file.fileno(), 2)
        try:
            yield lines
        finally:
            os.dup2(original, 2)
            os.close(original)
            file.seek(0)
            lines += file.readlines()
            sys.stderr.writelines(lines)


class BuildKernels(build_ext):
    """Compiles only what has changed, on all cores, and keeps each extension's objects apart."""

    def run(self):
        """Build each extension, or leave a note of why not in its place."""
        self.complaints = {}
        super().run()
        for extension in self.extensions:
            library = Path(self.get_ext_fullpath(extension.name))
            note = library.with_name(f"{extension.name.rpartition('.')[2]}.failure")
            note.unlink(missing_ok=True)
            if extension.name in self.complaints:
                library.unlink(missing_ok=True)  # it is of older sources
                note.parent.mkdir(parents=True, exist_ok=True)
                note.write_text(self.complaints[extension.name], encoding="utf-8")

    def build_extension(self, extension):
        """Build one extension, and keep the compiler's first error if that fails."""
        try:
            with copied_errors() as lines:
                self.compile_and_link(extension)
        except CCompilerError as error:
            first = next(filter(COMPLAINT.search, lines), "".join(lines[-1:]))
            self.complaints[extension.name] = first.strip() or str(error)
            raise

    def compile_and_link(self, extension):
        """Bring one extension's objects and library up to date."""
        folder = os.path.join(self.build_temp, extension.name.rpartition(".")[2])

        def compiled(source):
            (target,) = self.compiler.object_filenames([source], output_dir=folder)
            if self.force or is_stale(target, [source, *extension.depends]):
                self.compiler.compile(
                    [source],
                    output_dir=folder,
                    macros=extension.define_macros,
                    include_dirs=extension.include_dirs,
                    extra_postargs=extension.extra_compile_args
                    + (["-O1", "-g1"] if self.debug else ["-O3", "-g0"]),
                )
            return target

        with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
            objects = list(pool.map(compiled, extension.sources))
        library = self.get_ext_fullpath(extension.name)
        if is_stale(library, objects):
            self.compiler.link_shared_object(
                objects, library, extra_postargs=extension.extra_link_args, target_lang="c++"
            )

    def copy_file(self, source, target, **_):
        """Put a library in place in one step, since running processes may be loading it."""
        shutil.copy2(source, f"{target}.new")
        os.replace(f"{target}.new", target)
        return target, True


class BuildPython(build_py):
    """Also ships the CUDA sources, which are compiled on the user's machine."""

    def run(self):
        """Copy the package, and the sources into it."""
        super().run()
        if not self.editable_mode:
            target = Path(self.build_lib, "typedtensor/_backend/cuda/sources")
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree("kernels/cuda", target)


setup(
    ext_modules=list(map(kernels_for, BUILDS)),
    cmdclass={"build_ext": BuildKernels, "build_py": BuildPython},
    # Type checkers cannot follow the import hook that an editable install would use otherwise.
    options={"editable_wheel": {"mode": "compat"}},
)
