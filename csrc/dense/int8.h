// Linear maps with 8-bit weights and 8-bit inputs.
//
// With AVX-512 VNNI (`Fused`), one instruction adds four products to each 32-bit sum. Without it, one gives the 16-bit
// sums of two products, and widening those would take as long again. So they are added up in 16 bits for a whole run,
// which the limits in operations.h make exact.
#pragma once

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include "cpu.h"
#include "dense/activation.h"
#include "dense/integers.h"
#include "dense/rotation.h"

namespace esib::cpu {

template <class V, bool Fused>
struct Int8Linear {
  static constexpr int W = V::kWidth, kVectors = kTileVectors<V>, kCols = kTileCols<V>;
  static constexpr int kRows = Fused ? kTileRows : kTileRows / 2;  // Otherwise a sum takes two registers.
  static constexpr int64_t kMostRows = 192;
  static_assert(sizeof(RoundedBlock) * kRows * (kInt8Depth / kInt8Terms) <= kScratchBytes / 2);
  using Floats = typename V::Floats;
  using Integers = Int16<V, false>;
  using Sums = typename Integers::Sums;
  using Halves = typename Register<uint16_t, 2 * W>::Type;

  const Linear& op;
  const int64_t outputs = op.outputs(), blocks = ceil_div(op.x.cols, kInt8Terms);

  void run() const {
    const int64_t fitting = (W == 16 ? kScratchBytes : kScratchBytes / 2) / sizeof(RoundedBlock) / blocks;
    each_block<kRows, (kCols < kInt8Group ? kInt8Group : kCols)>(
        op.out.rows, outputs, op.x.cols * op.count, lesser(kMostRows, fitting / kRows * kRows), outputs,
        [&](Interval down, Interval along) { block(down, along); });
  }

 private:
  void block(Interval down, Interval along) const {
    const int64_t tiles = ceil_div(down.size(), kRows), least = down.size() / tiles, larger = down.size() % tiles;
    const auto each_tile = [&](auto body) __attribute__((always_inline)) {
      for (int64_t t = 0, r = 0; t < tiles; r += least + (t++ < larger)) {
        body(down.first + r, least + (t < larger), reinterpret_cast<RoundedBlock*>(scratch) + r * blocks);
      }
    };
    each_tile([&](int64_t row, int64_t count, RoundedBlock* to) {
      for (int64_t r = 0; r < count; ++r) round_row(to + r, count, op.x[row + r]);
    });
    const int64_t panel_bytes = blocks * kInt8BlockBytes * kCols / kInt8Group;
    const int64_t lines = ceil_div(panel_bytes / 64, tiles * blocks * kRuns);
    for (int map = 0; map < op.count; ++map) {
      for (int64_t col = along.first; col < along.last; col += kCols) {
        const uint8_t* ahead = col + kCols < along.last
                                   ? op.maps[map].rounded[(col + kCols) / kInt8Group]
                                   : op.maps[(map + 1) % op.count].rounded[along.first / kInt8Group];
        each_tile([&](int64_t row, int64_t count, const RoundedBlock* rows) {
          with_count<kRows>(count, [&](auto size) { tile<size>(rows, row, map, col, ahead, lines); });
          ahead += 64 * lines * blocks * kRuns;
        });
      }
    }
  }

  // A step waits long for its block's largest term, so several blocks take each step before any takes the next.
  __attribute__((noinline)) void round_row(RoundedBlock* to, int64_t stride, const float* x) const {
    constexpr int64_t kTogether = 8;
    Rotation<V> rotations[kTogether];
    for (int64_t first = 0; first < blocks; first += kTogether) {
      const int64_t count = lesser(kTogether, blocks - first);
      for (int64_t i = 0, k = first * kInt8Terms; i < count; ++i, k += kInt8Terms) {
        ESIB_UNROLL for (int line = 0; line < kInt8Terms; line += kLine) __builtin_prefetch(x + op.x.stride + k + line);
        rotations[i].rotate(x + k, op.centre.data ? op.centre.data + k : nullptr, op.x.cols - k);
      }
      for (int64_t i = 0; !Fused && i < count; ++i) rotations[i].limit(kInputsLength, true);
      for (int64_t i = 0; i < count; ++i, to += stride) rotations[i].template round<!Fused>(*to);
    }
  }

  // Each half of `sums` plus the two products of its unsigned `weights` and its signed `terms`.
  static ESIB_HD Halves add_pairs(Halves sums, Sums weights, Sums terms) {
#ifdef __AVX2__
    Halves pairs;  // Left to itself, the compiler multiplies too far ahead for the registers that a tile leaves.
    asm("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0" : "+v"(sums), "=&v"(pairs) : "v"(weights), "v"(terms));
    return sums;
#else
    using Signed = typename Integers::Pairs;
    const Signed low = (Signed)((Halves)terms << 8) >> 8, high = (Signed)terms >> 8;
    return sums + ((Halves)weights & 255) * (Halves)low + ((Halves)weights >> 8) * (Halves)high;
#endif
  }

  // `rows` is [block][Rows]. In each run, it fetches so many `lines` of later weights from memory.
  template <int Rows>
  __attribute__((noinline)) void tile(const RoundedBlock* rows, int64_t row, int map, int64_t col, const uint8_t* ahead,
                                      int64_t lines) const {
    const int64_t cols = lesser(kCols, outputs - col);
    float* const out = op.out[row] + map * outputs + col;
    const float* const bias = op.maps[map].bias.data;
    const WeightBlock* groups[kVectors];
    V totals[Rows][kVectors];
    ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
      const int n = static_cast<int>(clamp(cols - v * W, 0, W));
      const V start = bias && n ? V::load(bias + col + v * W, n) : V{};
      groups[v] = reinterpret_cast<const WeightBlock*>(op.maps[map].rounded[(col + (n ? v * W : 0)) / kInt8Group]);
      ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
        totals[r][v] = start;
        if (v * W % kLine == 0) __builtin_prefetch(out + r * op.out.stride + v * W, 1);
      }
    }
    const int64_t lane = kCols < kInt8Group ? col % kInt8Group : 0;
    for (int64_t b = 0; b < blocks; ++b, rows += Rows) {
      Sums sums[Rows][kVectors];
      ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
        ESIB_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = (Fused ? rows[r].starts[0] : 0) + Sums{};
      }
#pragma GCC unroll 1
      for (int run = 0; run < kRuns; ++run) {
        for (int64_t i = 0; i < lines; ++i, ahead += 64) __builtin_prefetch(ahead, 0, 2);
        [[maybe_unused]] Halves halves[Rows][kVectors];
        ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
          ESIB_UNROLL for (int v = 0; v < kVectors; ++v) halves[r][v] = (Halves)(rows[r].starts[run] + Sums{});
        }
        ESIB_UNROLL for (int w = 0; w < kRunWords; ++w) {
          Sums weights[kVectors];
          ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
            const uint32_t* words = groups[v * W / kInt8Group][b].words[run * kRunWords + w];
            __builtin_memcpy(&weights[v], words + lane + v * W % kInt8Group, sizeof(Sums));
          }
          ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
            const Sums terms = rows[r].words[run + w * kRuns] + Sums{};
            ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
              if constexpr (Fused) {
                asm volatile("vpdpbusd %2, %1, %0" : "+v"(sums[r][v]) : "v"(weights[v]), "v"(terms));
              } else {
                halves[r][v] = add_pairs(halves[r][v], weights[v], terms);
              }
            }
          }
        }
        ESIB_UNROLL for (int r = 0; r < Rows && !Fused; ++r) {
          using Pairs = typename Integers::Pairs;
          ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
            sums[r][v] = Integers::add_products(sums[r][v], (Pairs)halves[r][v], Pairs{} + 1);
          }
        }
      }
      ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Floats steps = V::load(groups[v * W / kInt8Group][b].steps + lane + v * W % kInt8Group, W).v;
        ESIB_UNROLL for (int r = 0; r < Rows; ++r) {
          totals[r][v].v += __builtin_convertvector(sums[r][v], Floats) * (steps * rows[r].step);
        }
      }
      asm("" : "+m"(totals));  // They stay in memory, and leave the registers to the sums.
    }
    for (int r = 0; r < Rows; ++r) {
      across<V>(cols, [&](int64_t c, int n) __attribute__((always_inline)) {
        activated(totals[r][c / W], op.activation).store(out + r * op.out.stride + c, n);
      });
    }
  }
};

template <class V>
void launch(const Int8Product& op) {
  if constexpr (V::kWidth == 16) {
    if (has_vnni()) return Int8Linear<V, true>{op}.run();
  }
  Int8Linear<V, false>{op}.run();
}

}  // namespace esib::cpu
