// Matrix products and attention on the CPU. A GPU leaves them to torch, so these are no part of `Operation`.
//
// The order of each sum depends on the shapes alone, never on the threads.
#pragma once

#include <variant>

#include "platform/random.h"
#include "platform/view.h"

namespace esib::cpu {

// A matrix, or the transpose of the one that is stored.
struct Factor {
  Matrix<const float> stored;
  bool transposed;
};

// out = left right + bias, with sizes [M, N], [M, K], [K, N] and [N], and K >= 1. `out` overlaps no input.
struct Product {
  Matrix<float> out;
  Factor left, right;
  Span<const float> bias;  // Optional.

  ESIB_HD int64_t depth() const { return left.transposed ? left.stored.rows : left.stored.cols; }
};

// The same, with each element of both factors rounded to bfloat16.
struct RoundedProduct : Product {};

// The same, with both factors rounded to integers. A step is about 1/32,000 of the length of its row or column, within
// a block of terms. A length past 1e19 gives results that are not finite, and one below 1e-17 counts as that.
struct ScaledProduct : Product {};

// With at most so many rows, a product takes as long as reading its right factor does.
constexpr int64_t kFewRows = 48;

// Quantised weights lie in groups of this many outputs: [group][pair of inputs][output of the group][2].
constexpr int64_t kInt8Group = 16;

// out = x (scales weights)^T + bias. Each row of x is rounded to integers of about 13 bits by a scale of its own.
struct Int8Product {
  Matrix<float> out;             // [M, N]
  Matrix<const float> x;         // [M, K], 1 <= K <= kInt8Depth
  Matrix<const int8_t> weights;  // [ceil(N / kInt8Group), 2 kInt8Group ceil(K / 2)], with zeros past N and K
  Span<const float> scales;      // [N]
  Span<const float> bias;        // [N], optional
};

constexpr int64_t kInt8Depth = 8192;

// Rotated weights lie as [group of outputs][four inputs][output of the group][4], in blocks of so many inputs.
constexpr int64_t kRotatedGroup = 64, kRotatedTerms = 128;

// out = sum over the blocks b of (x_b H) (scales_b weights_b)^T + bias, where H is Sylvester's Hadamard matrix of +-1
// and x has zeros past K. Each row of x_b H is rounded to the integers within +-127, by a scale of its own.
struct RotatedProduct {
  Matrix<float> out;              // [M, N]
  Matrix<const float> x;          // [M, K], 1 <= K <= kInt8Depth, in B blocks
  Matrix<const uint8_t> weights;  // [G, B kRotatedTerms kRotatedGroup], each plus 128; G = ceil(N / kRotatedGroup)
  Matrix<const float> scales;     // [B, G kRotatedGroup]
  Span<const float> bias;         // [N], optional
};

// For each head and text: dropout(softmax(scale queries keys^T)) values. A `causal` query sees the keys up to itself.
struct Attention {
  Matrix<const float> queries;         // [R, H]
  Matrix<const float> keys, values;    // [M, H]
  Indices query_offsets, key_offsets;  // [B + 1], B >= 1. A text has 1 to attention_keys(H / heads) keys.
  int64_t heads;
  float scale;  // Positive.
  bool causal;
  Dropout dropout;  // Its rows are query * heads + head, and its columns the keys of a text.
};

struct AttentionForward : Attention {
  Matrix<float> out;  // [R, H]
};

struct AttentionBackward : Attention {
  Matrix<float> grad_queries, grad_keys, grad_values;  // out
  Matrix<const float> grad;                            // [R, H]
};

constexpr int64_t kScratchBytes = 1 << 19;  // Of each thread.
constexpr int64_t kAttentionRows = 24;

constexpr int64_t attention_keys(int64_t head_size) {
  return kScratchBytes / sizeof(float) / 2 / (head_size + kAttentionRows) / 16 * 16;
}

using DenseOperation = std::variant<Product, RoundedProduct, ScaledProduct, Int8Product, RotatedProduct,
                                    AttentionForward, AttentionBackward>;

}  // namespace esib::cpu
