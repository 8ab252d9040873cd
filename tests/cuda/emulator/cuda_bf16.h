// Stands in for CUDA's header of the same name.
#pragma once

#include "narrow_floats.h"

inline esib::BFloat16 __ushort_as_bfloat16(unsigned short bits) { return {bits}; }
inline unsigned short __bfloat16_as_ushort(esib::BFloat16 x) { return x.bits; }
inline float __bfloat162float(esib::BFloat16 x) { return emulator::widened(x); }
inline esib::BFloat16 __float2bfloat16_rn(float x) { return emulator::narrowed<esib::BFloat16>(x); }
