// Ragged attention. A thread takes one head of one text, a block of queries at a time, and keeps no weights: the
// backward pass computes them again.
#pragma once

#include <initializer_list>

#include "dense/operations.h"
#include "dense/tiles.h"
#include "platform/launch_cpu.h"

namespace esib::cpu {

template <class V>
struct Head {
  static constexpr int W = V::kWidth;
  using Rows = Matrix<const float>;

  const Attention& op;
  const int64_t text, head, size = op.queries.cols / op.heads;
  const Interval own{op.query_offsets[text], op.query_offsets[text + 1]};
  const Interval seen{op.key_offsets[text], op.key_offsets[text + 1]};
  const int64_t width = ceil_div(seen.size(), kLine) * kLine;
  float* const keys = reinterpret_cast<float*>(scratch);  // [size, width], like `values`
  float* const values = keys + size * width;
  float* const weights = values + size * width;  // [kAttentionRows, width], like `grads`
  float* const grads = weights + kAttentionRows * width;

  void forward(Matrix<float> out) const {
    for (const Rows rows : {block(op.keys, seen), block(op.queries, own), block(op.values, seen)}) {
      for (int64_t r = 0; r < rows.rows; ++r) {
        for (int64_t c = 0; c < size; c += kLine) __builtin_prefetch(rows[r] + c, 0, 2);
      }
    }
    transpose(keys, op.keys);
    each_part([&](Interval rows) {
      weigh(rows);
      for (int64_t r = 0; op.dropout.seed && r < rows.size(); ++r) {
        const RowMask mask = mask_of(rows.first + r);
        float* p = weights + r * width;
        for (int64_t c = 0; c < width; c += W) (V::load(p + c, W) * V::mask(mask, c)).store(p + c, W);
      }
      multiply(block(out, rows), false, weights, width, 1, block(op.values, seen));
    });
  }

  void backward(const AttentionBackward& b) const {
    transpose(keys, op.keys);
    transpose(values, op.values);
    for (int64_t k = seen.first; k < seen.last; ++k) {
      for (int64_t c = head * size; c < (head + 1) * size; ++c) b.grad_keys[k][c] = b.grad_values[k][c] = 0;
    }
    each_part([&](Interval rows) {
      weigh(rows);
      const Rows grad = block(b.grad, rows);
      multiply({grads, rows.size(), width, width}, false, grad.data, grad.stride, 1, {values, size, width, width});
      for (int64_t r = 0; r < rows.size(); ++r) {
        const RowMask mask = mask_of(rows.first + r);
        float *p = weights + r * width, *g = grads + r * width;
        const auto kept = [&](int64_t c) { return op.dropout.seed ? V::mask(mask, c) : V::splat(1); };
        V total = V::splat(0);
        for (int64_t c = 0; c < width; c += W) total = total + V::load(p + c, W) * kept(c) * V::load(g + c, W);
        const V mean = V::splat(total.sum());
        for (int64_t c = 0; c < width; c += W) {
          const V weight = V::load(p + c, W), factor = kept(c);
          (V::splat(op.scale) * weight * (factor * V::load(g + c, W) - mean)).store(g + c, W);
          (weight * factor).store(p + c, W);
        }
      }
      multiply(block(b.grad_queries, rows), false, grads, width, 1, block(op.keys, seen));
      multiply(block(b.grad_keys, seen), true, grads, 1, width, block(op.queries, rows));
      multiply(block(b.grad_values, seen), true, weights, 1, width, grad);
    });
  }

 private:
  template <class Body>
  void each_part(Body body) const {
    for (int64_t r = own.first; r < own.last; r += kAttentionRows) body({r, lesser(r + kAttentionRows, own.last)});
  }

  template <class T>
  ESIB_HD Matrix<T> block(Matrix<T> whole, Interval rows) const {
    return {whole[rows.first] + head * size, rows.size(), size, whole.stride};
  }

  ESIB_HD RowMask mask_of(int64_t query) const { return op.dropout.row(query * op.heads + head); }

  void transpose(float* to, Rows whole) const {
    const Rows from = block(whole, seen);
    for (int64_t k = 0; k < width; k += W) {
      across<V>(size, [&](int64_t c, int n) {
        V square[W];
        ESIB_UNROLL for (int i = 0; i < W; ++i) square[i] = k + i < from.rows ? V::load(from[k + i] + c, n) : V{};
        V::transpose(square);
        for (int i = 0; i < n; ++i) square[i].store(to + (c + i) * width + k, W);
      });
    }
  }

  // Fills `weights` with the softmax, which is 0 past the keys that a query sees.
  void weigh(Interval rows) const {
    const Rows queries = block(op.queries, rows);
    multiply({weights, rows.size(), width, width}, false, queries.data, queries.stride, 1, {keys, size, width, width});
    for (int64_t r = 0; r < rows.size(); ++r) {
      float* p = weights + r * width;
      const int64_t visible = op.causal ? lesser(rows.first + r - own.first + 1, seen.size()) : seen.size();
      for (int64_t c = visible; c < width; ++c) p[c] = -kInfinity;
      V tops = V::splat(-kInfinity), total = V::splat(0);
      for (int64_t c = 0; c < width; c += W) tops = max(tops, V::load(p + c, W));
      const float top = tops.greatest();
      for (int64_t c = 0; c < width; c += W) {
        const V power = exp((V::load(p + c, W) - V::splat(top)) * V::splat(op.scale));
        power.store(p + c, W);
        total = total + power;
      }
      const V share = V::splat(1 / total.sum());
      for (int64_t c = 0; c < width; c += W) (V::load(p + c, W) * share).store(p + c, W);
    }
  }

  // out = a b, or with `adds` out += a b. Element (r, k) of a is a[r * row_step + k * term_step].
  static void multiply(Matrix<float> out, bool adds, const float* a, int64_t row_step, int64_t term_step, Rows b) {
    constexpr int kRows = W == 16 ? 4 : 6;
    const int64_t whole = out.cols / W;
    for (int64_t top = 0; top < out.rows; top += kRows) {
      const float* left[kRows];
      ESIB_UNROLL for (int r = 0; r < kRows; ++r) left[r] = a + lesser(top + r, out.rows - 1) * row_step;
      const auto tile = [&](auto vectors, int64_t c, int n) __attribute__((always_inline)) {
        constexpr int kVectors = vectors;
        V sums[kRows][kVectors] = {};
        for (int64_t k = 0; k < b.rows; ++k) {
          V right[kVectors];
          ESIB_UNROLL for (int v = 0; v < kVectors; ++v) right[v] = in_register(V::load(b[k] + c + v * W, n));
          ESIB_UNROLL for (int r = 0; r < kRows; ++r) {
            const V term = V::splat(left[r][k * term_step]);
            ESIB_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = sums[r][v] + term * right[v];
          }
        }
        ESIB_UNROLL for (int r = 0; r < kRows; ++r) {
          ESIB_UNROLL for (int v = 0; v < kVectors; ++v) {
            float* to = out[top + r] + c + v * W;
            if (top + r < out.rows) adds ? sums[r][v].add_to(to, n) : sums[r][v].store(to, n);
          }
        }
      };
      for (int64_t v = 0; v < whole; v += kTileVectors<V>) {
        with_count<kTileVectors<V>>(whole - v,
                                    [&](auto vectors) __attribute__((always_inline)) { tile(vectors, v * W, W); });
      }
      if (const int rest = out.cols % W) tile(std::integral_constant<int, 1>{}, whole * W, rest);
    }
  }
};

template <class V, class Body>
void each_head(const Attention& op, Body body) {
  const int64_t texts = op.query_offsets.size - 1;
  const int64_t work = ceil_div(op.queries.rows, texts) * ceil_div(op.keys.rows, texts) * op.keys.cols / op.heads;
  parallel_for(texts * op.heads, work, [&](int64_t i) { body(Head<V>{op, i / op.heads, i % op.heads}); });
}

template <class V>
void launch(const AttentionForward& op) {
  each_head<V>(op, [&](const Head<V>& head) { head.forward(op.out); });
}

template <class V>
void launch(const AttentionBackward& op) {
  each_head<V>(op, [&](const Head<V>& head) { head.backward(op); });
}

}  // namespace esib::cpu
