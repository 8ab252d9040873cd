// A whole layer of an encoder, for inference.
#pragma once

#include "dense/attention.h"
#include "dense/int8.h"
#include "dense/linear.h"
#include "nn/norm.h"

namespace esib::cpu {

template <class V>
void launch(const EncoderLayer& op) {
  const int64_t width = op.x.cols;
  const auto work = [&](int64_t col, int64_t cols) {
    return Matrix<float>{op.work.data + col, op.x.rows, cols, op.work.stride};
  };
  const auto read = [](Matrix<float> m) { return Matrix<const float>{m.data, m.rows, m.cols, m.stride}; };
  const auto stored = [](auto m) { return Stored{const_cast<float*>(m.data), m.rows, m.cols, m.stride}; };
  const auto apply = [&](Matrix<float> out, Matrix<const float> x, int first, int count, Activation activation) {
    Linear linear{out, x, op.centres[first], {}, count, activation};
    for (int i = 0; i < count; ++i) linear.maps[i] = op.maps[first + i];
    op.maps[first].rounded.data ? launch<V>(Int8Product{linear}) : FloatLinear<V>{linear}.run();
  };
  // In place.
  const auto add_norm = [&](Matrix<float> x, Matrix<const float> residual, const EncoderLayer::Norm& norm) {
    AddNorm sum;
    sum.out = sum.x = stored(x), sum.residual = stored(residual);
    sum.weight = norm.weight, sum.bias = norm.bias, sum.epsilon = norm.epsilon, sum.inverse_width = 1.0f / width;
    parallel_for(x.rows, 2 * width, [&](int64_t row) __attribute__((flatten)) {
      sum.run<V, float>(row, {0, width, V::kWidth}, [](V v) { return v.sum(); });
    });
  };

  // `out` first holds the attention's result. The expanded states replace the queries, keys and values.
  const Matrix<float> attended = work(0, width), expanded = work(width, op.inner);
  const auto is_centred_alike = [&](int i) {
    return !op.centres[0].data || !__builtin_memcmp(op.centres[0].data, op.centres[i].data, width * sizeof(float));
  };
  const int together = is_centred_alike(1) && is_centred_alike(2) ? 3 : 1;
  for (int i = 0; i < 3; i += together)
    apply(work((i + 1) * width, together * width), op.x, i, together, Activation::kNone);
  const float scale = inverse_root(static_cast<float>(width / op.heads));
  launch<V>(AttentionForward{{read(work(width, width)),
                              read(work(2 * width, width)),
                              read(work(3 * width, width)),
                              op.offsets,
                              op.offsets,
                              op.heads,
                              scale,
                              false,
                              {}},
                             op.out});
  apply(attended, read(op.out), 3, 1, Activation::kNone);
  add_norm(attended, op.x, op.norms[0]);
  apply(expanded, read(attended), 4, 1, op.activation);
  apply(op.out, read(expanded), 5, 1, Activation::kNone);
  add_norm(op.out, read(attended), op.norms[1]);
}

}  // namespace esib::cpu
