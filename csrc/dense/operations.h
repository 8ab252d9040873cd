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

// The same, with a step of 1/127 of the largest term of the row or column within a block, plus 1e-20.
struct ByteProduct : Product {};

// With at most so many rows, a product takes as long as reading its right factor does.
constexpr int64_t kFewRows = 48;

// int8 weights lie in groups of so many outputs, and each group in blocks of so many terms. rotation.h has the layout.
constexpr int64_t kInt8Group = 16, kInt8Terms = 128, kInt8BlockBytes = kInt8Group * (kInt8Terms + sizeof(float));
constexpr int64_t kInt8Depth = 8192;

// A run is so many words of four terms, so each of its halves has 16. Rounding lengthens a half by at most 2. So by
// Cauchy and Schwarz, a half of weights and a half of inputs of these lengths have a dot product that fits 16 bits.
constexpr int kRunWords = 8;
constexpr float kWeightsLength = 234, kInputsLength = 136;
static_assert((kWeightsLength + 2) * (kInputsLength + 2) < INT16_MAX);

// Multiplies each block of each row by Sylvester's Hadamard matrix, and rounds it to 8 bits with a step of its own.
struct RoundWeights {
  Matrix<uint8_t> out;          // [ceil(N / kInt8Group), kInt8BlockBytes ceil(K / kInt8Terms)]
  Matrix<const float> weights;  // [N, K], 1 <= K <= kInt8Depth
};

// It has one of the two kinds of weights.
struct Map {
  Matrix<const float> weights;    // [N, K]
  Matrix<const uint8_t> rounded;  // What RoundWeights wrote.
  Span<const float> bias;         // [N], optional
};

enum class Activation { kNone, kGelu, kTanhGelu };

// out = activation(x), or with `grad` its gradient: grad activation'(x). The activation is not kNone.
struct Gelu {
  Span<float> out;
  Span<const float> x, grad;
  Activation activation;
};

// activation(x weights^T + bias) for up to three maps of one kind and size. Their results lie side by side.
struct Linear {
  Matrix<float> out;         // [M, count N]
  Matrix<const float> x;     // [M, K], K >= 1
  Span<const float> centre;  // [K], optional and only for int8: it is first subtracted from each row of x.
  Map maps[3];
  int count = 1;
  Activation activation = Activation::kNone;

  ESIB_HD int64_t outputs() const { return out.cols / count; }
};

// With `rounded` weights. The rows of x are rotated and rounded as those were.
struct Int8Product : Linear {};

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
  Matrix<float> out;  // [R, H]. It may be the queries.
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

// a = norm(x + W_o attention(W_q x, W_k x, W_v x))        out = norm(a + W_2 activation(W_1 a))
struct EncoderLayer {
  struct Norm {
    Span<const float> weight, bias;  // [H]
    float epsilon;
  };

  Map maps[6];                   // W_q, W_k, W_v, W_o, W_1 and W_2, each with a bias
  Span<const float> centres[6];  // Of those that are rounded.
  Norm norms[2];
  Activation activation;
};

// One after another.
struct EncoderLayers {
  Matrix<float> out;      // [M, H]. It may be x itself.
  Matrix<float> work;     // out [M, at least H + max(3 H, the outputs of any W_1)]
  Matrix<const float> x;  // [M, H]
  Indices offsets;        // [B + 1], as the keys' of Attention
  Span<const EncoderLayer> layers;
  int64_t heads;
};

using DenseOperation = std::variant<Product, RoundedProduct, ScaledProduct, ByteProduct, Gelu, RoundWeights,
                                    Int8Product, AttentionForward, AttentionBackward, EncoderLayers>;

}  // namespace esib::cpu
