// CUDA's float16, as far as the kernels use it: conversion to and from float.
#pragma once

struct __half {
  _Float16 value;

  __half() = default;
  explicit __half(float wide) : value(static_cast<_Float16>(wide)) {}
  explicit operator float() const { return value; }
};
