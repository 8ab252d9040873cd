// From a row's logits to its offers: log-softmax, the length limit, and the best few symbols.
#pragma once

#include <math.h>

#include "nn/attention.h"
#include "tree/arena.h"

namespace esib {

// Fills the offers of rows first_row .. first_row + R - 1. Ties go to the lower symbol.
struct MakeOffers : IndexOp {
  Arena arena;
  int64_t first_row = 0;
  Matrix<const float> operator_logits;  // [R, O]
  Matrix<const float> leaf_logits;      // [R, L]
  Indices leaf_offsets;                 // [B + 1]: each problem's leaves, constants first
  Span<const bool> leaf_mask;           // [leaf_offsets[B]]: false for a slot that the problem lacks

  ESIB_HD int64_t size() const { return operator_logits.rows; }

  ESIB_HD void run(int64_t i) const {
    const int64_t r = first_row + i, operators = arena.operators;
    const Node node = arena.nodes[r];
    const Range leaves = ragged(leaf_offsets, arena.problems[r], leaf_mask.size);
    const int64_t end = operators + lesser(leaves.size, leaf_logits.cols);
    const auto logit = [&](int64_t s) {
      if (s < operators) return operator_logits[i][s];
      return leaf_mask[leaves.first + s - operators] ? leaf_logits[i][s - operators] : -kInfinity;
    };

    int32_t* symbols = &arena.symbols[r * arena.offers];
    float* scores = &arena.scores[r * arena.offers];
    for (int64_t k = 0; k < arena.offers; ++k) {
      symbols[k] = arena.children[r * arena.offers + k] = kNone;
      scores[k] = -kInfinity;
    }

    float top = -kInfinity, total = 0;
    for (int64_t s = 0; s < end; ++s) top = fmaxf(top, logit(s));
    for (int64_t s = 0; s < end; ++s) total += expf(logit(s) - top);
    if (!(total >= 1)) {
      symbols[0] = kNotFinite;
      return;
    }
    const float before = node.length ? arena.scores[arena.offer(node.offer)] : 0, log_total = logf(total);

    // An operator needs room for itself, two children and every waiting right child.
    const bool operator_fits = int64_t{node.length} + 3 + node.waiting <= arena.max_length;
    for (int64_t s = operator_fits ? 0 : operators; s < end; ++s) {
      const float score = before + ((logit(s) - top) - log_total);
      int64_t k = arena.offers - 1;
      if (!(score > scores[k])) continue;
      for (; k > 0 && score > scores[k - 1]; --k) {
        scores[k] = scores[k - 1];
        symbols[k] = symbols[k - 1];
      }
      scores[k] = score;
      symbols[k] = static_cast<int32_t>(s);
    }
  }
};

}  // namespace esib
