// Stands in for CUDA's header of the same name.
#pragma once

#include "narrow_floats.h"

inline esib::Float16 __ushort_as_half(unsigned short bits) { return {bits}; }
inline unsigned short __half_as_ushort(esib::Float16 x) { return x.bits; }
inline float __half2float(esib::Float16 x) { return esib::Simd<4>::load(&x, 1).v[0]; }
inline esib::Float16 __float2half_rn(float x) { return emulator::narrowed<esib::Float16>(x); }
