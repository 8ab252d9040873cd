// SIMD bodies of the attention operations that sum over columns. A thread takes whole rows.
#pragma once

#include <math.h>

#include "nn/attention.h"
#include "platform/launch_cpu.h"

namespace esib::cpu {

template <class V>
void launch(const Scores& op) {
  const int64_t d = op.queries.cols;
  with_storage(op.dtype, [&]<class T>(T) {
    parallel_for(op.scores.rows, op.groups.width * d, [&](int64_t r) __attribute__((flatten)) {
      const Range seen = op.groups.keys_of(r);
      const T* query = op.queries.row<T>(r);
      for (int64_t j = 0; j < seen.size; ++j) {
        const T* key = op.keys.row<T>(seen.first + j);
        V total = V::splat(0);
        across<V>(d, [&](int64_t c, int n) {
          __builtin_prefetch(key + op.keys.stride + c);  // tanh keeps the processor from looking that far ahead.
          total = total + V::load(op.weight.data + c, n) * tanh(V::load(query + c, n) + V::load(key + c, n));
        });
        op.scores[r][j] = total.sum();
      }
      for (int64_t j = seen.size; j < op.groups.width; ++j) op.scores[r][j] = -kInfinity;
    });
  });
}

template <class V>
void launch(const Pool& op) {
  constexpr int64_t kStripe = 1024;  // Columns summed at a time, in float32 whatever the storage.
  const int64_t d = op.context.cols;
  with_storage(op.dtype, [&]<class T>(T) {
    parallel_for(op.context.rows, op.groups.width * d, [&](int64_t r) __attribute__((flatten)) {
      const Range seen = op.groups.keys_of(r);
      float* weights = op.weights[r];
      float top = -kInfinity, total = 0;
      for (int64_t j = 0; j < seen.size; ++j) top = fmaxf(top, op.scores[r][j]);
      for (int64_t j = 0; j < seen.size; ++j) total += weights[j] = expf(op.scores[r][j] - top);
      for (int64_t j = 0; j < op.groups.width; ++j) weights[j] = j < seen.size ? weights[j] / total : 0;

      for (int64_t start = 0; start < d; start += kStripe) {
        const int64_t width = lesser(kStripe, d - start);
        V sums[kStripe / V::kWidth];
        across<V>(width, [&](int64_t c, int) { sums[c / V::kWidth] = V::splat(0); });
        for (int64_t j = 0; j < seen.size; ++j) {
          const T* value = op.values.row<T>(seen.first + j) + start;
          const V weight = V::splat(weights[j]);
          across<V>(width, [&](int64_t c, int n) {
            sums[c / V::kWidth] = sums[c / V::kWidth] + weight * V::load(value + c, n);
          });
        }
        across<V>(width, [&](int64_t c, int n) { sums[c / V::kWidth].store(op.context.row<T>(r) + start + c, n); });
      }
    });
  });
}

template <class V>
void launch(const PoolScoresBackward& op) {
  const int64_t d = op.values.cols;
  with_storage(op.dtype, [&]<class T>(T) {
    parallel_for(op.grad_scores.rows, op.groups.width * d, [&](int64_t r) __attribute__((flatten)) {
      const Range seen = op.groups.keys_of(r);
      float* out = op.grad_scores[r];
      float mean = 0;
      for (int64_t j = 0; j < seen.size; ++j) {
        const T* value = op.values.row<T>(seen.first + j);
        V total = V::splat(0);
        across<V>(
            d, [&](int64_t c, int n) { total = total + V::load(op.grad_context[r] + c, n) * V::load(value + c, n); });
        out[j] = total.sum();
        mean += op.weights[r][j] * out[j];
      }
      for (int64_t j = 0; j < op.groups.width; ++j) out[j] = j < seen.size ? op.weights[r][j] * (out[j] - mean) : 0;
    });
  });
}

}  // namespace esib::cpu
