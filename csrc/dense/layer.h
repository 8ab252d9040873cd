// Whole layers of an encoder, for inference.
#pragma once

#include "dense/attention.h"
#include "dense/int8.h"
#include "dense/linear.h"
#include "nn/norm.h"

namespace esib::cpu {

// Some consecutive texts.
template <class V>
struct EncoderPart {
  const EncoderLayers& op;
  const Indices offsets;
  const int64_t width = op.x.cols, first = offsets[0], rows = offsets[offsets.size - 1] - first;

  void run() const {
    for (int64_t i = 0; i < op.layers.size; ++i) run(op.layers[i], own(i ? read(op.out) : op.x));
  }

 private:
  // The attention's result replaces the queries, and the expanded states replace all three. x may be `out`.
  void run(const EncoderLayer& layer, Matrix<const float> x) const {
    const Matrix<float> queries = work(width, width), keys = work(2 * width, width), values = work(3 * width, width);
    const Matrix<float> attended = own(work(0, width)), expanded = own(work(width, layer.maps[4].bias.size));
    const auto is_centred_alike = [&](int i) {
      const float* centre = layer.centres[0].data;
      return !centre || !__builtin_memcmp(centre, layer.centres[i].data, width * sizeof(float));
    };
    const int together = is_centred_alike(1) && is_centred_alike(2) ? 3 : 1;
    for (int i = 0; i < 3; i += together) apply(own(work((i + 1) * width, together * width)), x, layer, i, together);
    const float scale = inverse_root(static_cast<float>(width / op.heads));
    const Attention attention{read(queries), read(keys), read(values), offsets, offsets, op.heads, scale, false, {}};
    launch<V>(AttentionForward{attention, queries});
    apply(attended, read(own(queries)), layer, 3);
    add_norm(attended, x, layer.norms[0]);
    apply(expanded, read(attended), layer, 4, 1, layer.activation);
    apply(own(op.out), read(expanded), layer, 5);
    add_norm(own(op.out), read(attended), layer.norms[1]);
  }

  ESIB_HD Matrix<float> work(int64_t col, int64_t cols) const {
    return {op.work.data + col, op.work.rows, cols, op.work.stride};
  }

  template <class T>
  ESIB_HD Matrix<T> own(Matrix<T> whole) const {
    return {whole[first], rows, whole.cols, whole.stride};
  }

  static ESIB_HD Matrix<const float> read(Matrix<float> m) { return {m.data, m.rows, m.cols, m.stride}; }

  static void apply(Matrix<float> out, Matrix<const float> x, const EncoderLayer& layer, int map, int count = 1,
                    Activation activation = Activation::kNone) {
    Linear linear{out, x, layer.centres[map], {}, count, activation};
    for (int i = 0; i < count; ++i) linear.maps[i] = layer.maps[map + i];
    layer.maps[map].rounded.data ? launch<V>(Int8Product{linear}) : FloatLinear<V>{linear}.run();
  }

  // In place.
  void add_norm(Matrix<float> x, Matrix<const float> residual, const EncoderLayer::Norm& norm) const {
    AddNorm sum;
    sum.out = sum.x = {x.data, rows, width, x.stride};
    sum.residual = {const_cast<float*>(residual.data), rows, width, residual.stride};
    sum.weight = norm.weight, sum.bias = norm.bias, sum.epsilon = norm.epsilon, sum.inverse_width = 1.0f / width;
    parallel_for(rows, 2 * width, [&](int64_t row) __attribute__((flatten)) {
      sum.run<V, float>(row, {0, width, V::kWidth}, [](V v) { return v.sum(); });
    });
  }
};

// Where the texts divide evenly, each thread takes its own through all layers. It then reads no states from another's
// cache, and waits for no other. Otherwise, and where reading all weights would bind a thread, they share each step.
template <class V>
void launch(const EncoderLayers& op) {
  constexpr int64_t kFewestRows = 128, kSlack = 25;  // A thread may have a 25th more than its share.
  const int64_t threads = most_threads(), share = op.x.rows / threads, texts = op.offsets.size - 1;
  const auto texts_of = [&](int64_t thread) {
    int64_t ends[2] = {};
    for (int64_t text = 0; text < texts; ++text) {
      const int64_t middle = (int64_t{op.offsets[text]} + op.offsets[text + 1]) / 2;
      for (int i = 0; i < 2; ++i) ends[i] += middle < op.x.rows * (thread + i) / threads;
    }
    return EncoderPart<V>{op, {op.offsets.data + ends[0], ends[1] - ends[0] + 1}};
  };
  bool divides = threads > 1 && share >= kFewestRows;
  for (int64_t thread = 0; divides && thread < threads; ++thread) {
    const int64_t rows = texts_of(thread).rows;
    divides = rows > 0 && rows <= share + share / kSlack;
  }
  if (!divides) return EncoderPart<V>{op, op.offsets}.run();
  each_on_one_thread(threads, [&](int64_t thread) { texts_of(thread).run(); });
}

}  // namespace esib::cpu
