// What the dense operations share: the shape of a register tile, a thread's scratch memory, and the division of the
// work.
#pragma once

#include <type_traits>
#include <utility>

#include "dense/operations.h"
#include "platform/threads.h"

#define ESIB_UNROLL _Pragma("GCC unroll 16")

namespace esib::cpu {

// A tile's sums fill three quarters of the registers, of which AVX-512 has 32 and the others at least 16.
constexpr int kTileRows = 6;

template <class V>
constexpr int kTileVectors = V::kWidth == 16 ? 4 : 2;

template <class V>
constexpr int kTileCols = kTileVectors<V> * V::kWidth;

constexpr int kLine = 16;  // Floats in a cache line.

constexpr float kRounder = 0x1.8p23f;  // Adding it leaves the nearest integer in the low bits.

alignas(64) inline thread_local unsigned char scratch[kScratchBytes];

// body(count), with a count from 1 to Most as a constant.
template <int Most, class Body>
ESIB_HD void with_count(int64_t count, Body body) {
  if constexpr (Most > 1) {
    if (count < Most) return with_count<Most - 1>(count, body);
  }
  body(std::integral_constant<int, Most>{});
}

// Keeps the compiler from loading x again for each of its uses, which would bind a tile by its loads.
template <class V>
ESIB_HD V in_register(V x) {
#ifdef __AVX2__
  asm("" : "+v"(x.v));
#endif
  return x;
}

// Lane i of the result is lane pick(i) of a and b, laid end to end.
template <class V, class Pick, int... I>
ESIB_HD V shuffled(V a, V b, Pick, std::integer_sequence<int, I...>) {
#ifdef __clang__
  return {__builtin_shufflevector(a.v, b.v, Pick{}(I)...)};
#else
  return {__builtin_shuffle(a.v, b.v, typename V::Words{static_cast<uint32_t>(Pick{}(I))...})};
#endif
}

template <class V, class Pick>
ESIB_HD V shuffled(V a, V b, Pick pick) {
  return shuffled(a, b, pick, std::make_integer_sequence<int, V::kWidth>{});
}

struct Interval {
  int64_t first, last;

  ESIB_HD int64_t size() const { return last - first; }
};

// Part i of `parts` nearly equal ones of [0, size), cut at multiples of `unit`.
ESIB_HD Interval part_of(int64_t size, int64_t unit, int64_t i, int64_t parts) {
  const int64_t units = ceil_div(size, unit);
  return {units * i / parts * unit, lesser(size, units * (i + 1) / parts * unit)};
}

// body(rows, cols) for blocks of at most `most_rows` by `most_cols`, each rounded up to whole tiles, that cover the
// result. Of all such grids it takes the one whose last thread ends first.
template <int TileRows, int TileCols, class Body>
void each_block(int64_t rows, int64_t cols, int64_t depth, int64_t most_rows, int64_t most_cols, Body body) {
  constexpr int64_t kCopyCost = 16;  // Copying a number takes as long as so many terms.
  constexpr int64_t kThreadedTerms = 1 << 19;
  const int64_t threads = (rows + kCopyCost) * cols >= kThreadedTerms / depth ? most_threads() : 1;
  const int64_t row_tiles = ceil_div(rows, TileRows), col_tiles = ceil_div(cols, TileCols);
  const int64_t least_down = ceil_div(rows, most_rows), least_across = ceil_div(cols, most_cols);
  int64_t down = 0, across = 0, best = INT64_MAX;
  for (int64_t i = least_down; i <= lesser(row_tiles, least_down + threads - 1); ++i) {
    for (int64_t j = least_across; j <= lesser(col_tiles, least_across + threads - 1); ++j) {
      const int64_t height = ceil_div(row_tiles, i) * TileRows, width = ceil_div(col_tiles, j) * TileCols;
      const int64_t time = ceil_div(i * j, threads) * (height + kCopyCost) * (width + kCopyCost);
      if (time < best) best = time, down = i, across = j;
    }
  }
  const auto run = [&](int64_t block) {
    body(part_of(rows, TileRows, block / across, down), part_of(cols, TileCols, block % across, across));
  };
#ifdef ESIB_GOMP
  if (threads > 1) return share_out(down * across, 1, run);
#else
#pragma omp parallel for schedule(dynamic) if (threads > 1)
#endif
  for (int64_t block = 0; block < down * across; ++block) run(block);
}

}  // namespace esib::cpu
