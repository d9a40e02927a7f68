"""The public names of the dtypes."""

from typing import Any, Final

from typedtensor._rules.dtypes import (
    BFloat16,
    Bool,
    Complex,
    Complex64,
    Complex128,
    DType,
    Float16,
    Float32,
    Float64,
    Floating,
    Inexact,
    Int8,
    Int16,
    Int32,
    Int64,
    Integer,
    UInt8,
    bfloat16,
    bool_,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
)

__all__ = [
    "BFloat16",
    "Bool",
    "Complex",
    "Complex64",
    "Complex128",
    "DType",
    "Float16",
    "Float32",
    "Float64",
    "Floating",
    "Inexact",
    "Int8",
    "Int16",
    "Int32",
    "Int64",
    "Integer",
    "UInt8",
    "bfloat16",
    "bool",
    "cdouble",
    "cfloat",
    "complex64",
    "complex128",
    "default_dtype",
    "double",
    "dtype",
    "float",
    "float16",
    "float32",
    "float64",
    "half",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "long",
    "short",
    "uint8",
]

bool: Final[Bool] = bool_
int: Final[Int32] = int32
long: Final[Int64] = int64
half: Final[Float16] = float16
float: Final[Float32] = float32
double: Final[Float64] = float64
short: Final[Int16] = int16
cfloat: Final[Complex64] = complex64
cdouble: Final[Complex128] = complex128
dtype = DType

# Declared Any so that it can be the default of `dtype: D`, with D defaulting to Float32.
default_dtype: Final[Any] = float32
