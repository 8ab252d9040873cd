// Rounding to a 16-bit type, done by the CPU kernels' code.
#pragma once

#include "platform/simd.h"

namespace emulator {

template <class T>
T narrowed(float x) {
  T out;
  esib::Simd<4>::splat(x).store(&out, 1);
  return out;
}

}  // namespace emulator
