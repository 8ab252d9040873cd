// Stands in for CUDA's header of the same name.
#pragma once

#include "narrow_floats.h"

struct __nv_bfloat16_raw {
  unsigned short x;
};

inline __nv_bfloat16_raw __float2bfloat16_rn(float x) { return {emulator::narrowed<esib::BFloat16>(x).bits}; }
