// Rounds a block of terms to 8 bits. A transformer's have outliers, beside which the others would round to 0. So the
// block is first multiplied by a Hadamard matrix, which spreads an outlier over it (Ashkboos et al., QuaRot, 2024).
#pragma once

#include "dense/operations.h"
#include "dense/tiles.h"
#include "platform/launch_cpu.h"
#include "platform/simd.h"

namespace esib::cpu {

constexpr int kBlockWords = kInt8Terms / 4, kRuns = kBlockWords / kRunWords;

// Word w has the terms w, w + 32, w + 64 and w + 96, as signed bytes. Run p is the words p, p + 4, p + 8, ...
struct RoundedBlock {
  int32_t words[kBlockWords];
  int32_t starts[kRuns];  // They cancel the 128 that each weight is stored with.
  float step;             // What one unit is worth: NaN if the block is not finite.
};

template <class V>
struct Rotation {
  static constexpr int W = V::kWidth, kCount = kInt8Terms / W, kQuarter = kCount / 4;
  using Floats = typename V::Floats;
  using Words = typename V::Words;
  using Runs = Simd<kRuns>;

  V v[kCount];
  float top;  // What would round to 127.

  // Of x - centre, with zeros from `terms` on. The centre is optional.
  ESIB_HD void rotate(const float* x, const float* centre, int64_t terms) {
    V v[kCount];
    float padded[kInt8Terms];
    if (terms < kInt8Terms) {
      for (int64_t k = 0; k < kInt8Terms; ++k) padded[k] = k < terms ? x[k] - (centre ? centre[k] : 0) : 0;
      x = padded, centre = nullptr;
    }
    ESIB_UNROLL for (int i = 0; i < kCount; ++i) {
      v[i] = mix_lanes<1>(centre ? V::load(x + i * W, W) - V::load(centre + i * W, W) : V::load(x + i * W, W));
    }
    ESIB_UNROLL for (int distance = 1; distance < kCount; distance *= 2) {
      ESIB_UNROLL for (int i = 0; i < kCount; ++i) {
        if (i & distance) continue;
        const V first = v[i], second = v[i + distance];
        v[i] = first + second, v[i + distance] = first - second;
      }
    }
    V largest = V::splat(0x1p-100f);
    ESIB_UNROLL for (int i = 0; i < kCount; ++i) largest = max(largest, size_of(this->v[i] = v[i]));
    top = largest.greatest() + v[0].v[0] * 0;  // The first term sums them all, so this is NaN unless they are finite.
  }

  // Until no half of a run is longer than `length` and, with `pairs`, no half of a word sums to more than 127.
  ESIB_HD void limit(float length, bool pairs) {
    const V scale = V::splat(127 / top);
    V widest = V::splat(127);
    float squares = length * length;
    ESIB_UNROLL for (int half = 0; half < kCount; half += 2 * kQuarter) {
      V total{};
      ESIB_UNROLL for (int i = half; i < half + kQuarter; ++i) {
        const V first = v[i] * scale, second = v[i + kQuarter] * scale;
        total = total + (first * first + second * second);
        if (pairs) widest = max(widest, size_of(first + second));
      }
      const float longest = by_run(total).greatest();
      squares = longest > squares ? longest : squares;
    }
    const float for_length = __builtin_sqrtf(squares) * (1 / length), for_pairs = widest.greatest() * (1.0f / 127);
    top *= for_length > for_pairs ? for_length : for_pairs;
  }

  // With `Halves`, a run has a start for each half of a word, modulo 2^16. Without, the first start is the block's.
  template <bool Halves>
  ESIB_HD void round(RoundedBlock& to) const {
    const float scale = 127 / top;
    V totals[2] = {};
    ESIB_UNROLL for (int i = 0; i < kQuarter; ++i) {
      Words word{};
      ESIB_UNROLL for (int byte = 0; byte < 4; ++byte) {
        const Floats shifted = v[i + byte * kQuarter].v * scale + kRounder;
        word |= ((Words)shifted & 255u) << 8 * byte;
        totals[Halves ? byte / 2 : 0].v += shifted - kRounder;
      }
      __builtin_memcpy(to.words + i * W, &word, sizeof word);
    }
    using Starts = typename Runs::Words;
    if constexpr (Halves) {
      const auto start = [](V total) { return (Starts)(by_run(total).v + kRounder) * -128u; };
      const Starts starts = (start(totals[0]) & 0xffffu) | start(totals[1]) << 16;
      __builtin_memcpy(to.starts, &starts, sizeof starts);
    } else {
      to.starts[0] = top == top ? -128 * static_cast<int32_t>(totals[0].sum()) : 0;
    }
    to.step = top * (1.0f / 127);
  }

 private:
  // The steps of the transform that lie within a register.
  template <int Distance>
  static ESIB_HD V mix_lanes(V x) {
    const V signs = shuffled(V::splat(1), V::splat(-1), [](int i) { return i & Distance ? W : 0; });
    x = x * signs + shuffled(x, x, [](int i) { return i ^ Distance; });
    if constexpr (2 * Distance < W) return mix_lanes<2 * Distance>(x);
    return x;
  }

  static ESIB_HD V size_of(V x) { return {(Floats)((Words)x.v & 0x7fffffffu)}; }

  static ESIB_HD Runs by_run(V x) {
    Runs parts[W / kRuns];
    __builtin_memcpy(parts, &x, sizeof x);
    ESIB_UNROLL for (int i = 1; i < W / kRuns; ++i) parts[0] = parts[0] + parts[i];
    return parts[0];
  }
};

// A group's block: [run][word of the run][output], and then each output's step.
struct WeightBlock {
  uint32_t words[kBlockWords][kInt8Group];
  float steps[kInt8Group];
};
static_assert(sizeof(WeightBlock) == kInt8BlockBytes);

template <class V>
void launch(const RoundWeights& op) {
  const int64_t terms = op.weights.cols;
  parallel_for(op.out.rows, kInt8Group * terms, [&](int64_t group) {
    for (int c = 0; c < kInt8Group; ++c) {
      const float* row = op.weights[lesser(group * kInt8Group + c, op.weights.rows - 1)];
      WeightBlock* to = reinterpret_cast<WeightBlock*>(op.out[group]);
      for (int64_t k = 0; k < terms; k += kInt8Terms, ++to) {
        Rotation<V> rotation;
        rotation.rotate(row + k, nullptr, terms - k);
        rotation.limit(kWeightsLength, false);
        RoundedBlock block;
        rotation.template round<false>(block);
        for (int w = 0; w < kBlockWords; ++w)
          to->words[w % kRuns * kRunWords + w / kRuns][c] = block.words[w] ^ 0x80808080u;
        to->steps[c] = block.step / kInt8Terms;
      }
    }
  });
}

}  // namespace esib::cpu
