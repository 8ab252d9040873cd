// Counter-based dropout masks: a pure function of (seed, site, row, column).
//
// The backward pass therefore needs no stored mask, and every device and SIMD width draws the same one.
#pragma once

#include "platform/portable.h"

namespace esib {

// The finaliser of SplitMix64 (Steele, Lea and Flood, 2014).
ESIB_HD uint64_t mix64(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ull;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebull;
  return x ^ (x >> 31);
}

// The finaliser of MurmurHash3, on a uint32_t or a SIMD vector of them.
template <class U>
ESIB_HD U mix32(U x) {
  x = (x ^ (x >> 16)) * 0x85ebca6bu;
  x = (x ^ (x >> 13)) * 0xc2b2ae35u;
  return x ^ (x >> 16);
}

// One row's mask: `scale` at a column whose draw reaches `threshold`, 0 elsewhere.
struct RowMask {
  uint32_t key0, key1, threshold;
  float scale;

  // 24 uniform bits for each column.
  template <class U>
  ESIB_HD U draw(U column) const {
    return mix32(mix32(column + key0) ^ key1) >> 8;
  }
};

struct Dropout {
  const int64_t* seed = nullptr;  // On the device, so that a captured graph can draw anew. Null: no dropout.
  int64_t site = 0;               // Which occurrence of dropout in the model.
  int64_t first_row = 0;          // The number of this call's row 0 among all rows of the site.
  uint32_t threshold = 0;         // p * 2^24
  float scale = 1;                // 1 / (1 - p)

  ESIB_HD RowMask row(int64_t r) const {
    if (!seed) return {0, 0, 0, 1};
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15ull;
    uint64_t key = mix64(static_cast<uint64_t>(*seed) + kGoldenRatio * static_cast<uint64_t>(site));
    key = mix64(key + kGoldenRatio * (static_cast<uint64_t>(first_row) + static_cast<uint64_t>(r)));
    return {static_cast<uint32_t>(key), static_cast<uint32_t>(key >> 32), threshold, scale};
  }
};

}  // namespace esib
