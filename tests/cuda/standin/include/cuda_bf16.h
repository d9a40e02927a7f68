// CUDA's bfloat16, as far as the kernels use it: conversion to and from float.
#pragma once

#include <stdint.h>
#include <string.h>

struct __nv_bfloat16 {
  uint16_t bits;

  __nv_bfloat16() = default;

  // To the nearest, and of two the even one.
  explicit __nv_bfloat16(float wide) {
    uint32_t word;
    memcpy(&word, &wide, sizeof word);
    bits = wide != wide ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16;
  }

  explicit operator float() const {
    const uint32_t word = static_cast<uint32_t>(bits) << 16;
    float wide;
    memcpy(&wide, &word, sizeof wide);
    return wide;
  }
};
