"""Every kernel compiles for real GPUs, which needs NVRTC but no GPU."""

import shutil
import subprocess

import pytest
from cupy._core.core import assemble_cupy_compiler_options
from cupy_backends.cuda.libs import nvrtc

from tests.cuda.sources import FILES, kernel_names

each_file = pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)


@pytest.fixture
def launching(gpu):
    from typedtensor._backend.cuda import launching

    return launching


def compiled(code, options):
    program = nvrtc.createProgram(code, "kernels.cu", (), ())
    try:
        try:
            nvrtc.compileProgram(program, options)
        finally:
            assert not nvrtc.getProgramLog(program).strip()
        return nvrtc.getCUBIN(program)
    finally:
        nvrtc.destroyProgram(program)


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@each_file
def test_nvrtc_compiles_every_dtype_without_a_warning(launching, file, architecture):
    code = launching.source_text(file.name)
    assert kernel_names(code)
    for dtype in launching.ELEMENTS:
        options = assemble_cupy_compiler_options(launching.compiler_options(dtype))
        binary = compiled(code, (*options, "-ftz=true", f"-arch={architecture}"))
        assert all(f".text.{name}\0".encode() in binary for name in kernel_names(code))


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="needs nvcc")
@each_file
def test_nvcc_compiles_the_file_as_it_stands(file, tmp_path):
    command = ["nvcc", "-std=c++17", "-ptx", "-Werror", "all-warnings", file]
    subprocess.run([*command, "-o", tmp_path / "kernels.ptx"], check=True)
    assert ".entry" in (tmp_path / "kernels.ptx").read_text()
