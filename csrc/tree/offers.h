// From a row's logits to its offers: log-softmax, the grammar and the length limit, and the best few symbols.
#pragma once

#include "nn/attention.h"
#include "search/log_softmax.h"
#include "tree/grammar.h"

namespace esib {

// Fills the offers of rows first_row .. first_row + R - 1. Ties go to the lower symbol.
struct TreeOffers : IndexOp {
  TreeArena arena;
  TreeGrammar grammar;
  int64_t first_row = 0;
  Matrix<const float> operator_logits;  // [R, O]
  Matrix<const float> leaf_logits;      // [R, L]
  Indices leaf_offsets;                 // [B + 1]: each problem's leaves, constants first
  Span<const bool> leaf_mask;           // [leaf_offsets[B]]: false for a slot that the problem lacks

  ESIB_HD int64_t size() const { return operator_logits.rows; }

  ESIB_HD void run(int64_t i) const {
    const int64_t r = first_row + i, operators = arena.operators;
    const Range leaves = ragged(leaf_offsets, arena.problems[r], leaf_mask.size);
    const int64_t end = operators + lesser(leaves.size, leaf_logits.cols);
    const auto logit = [&](int64_t s) {
      if (s < operators) return operator_logits[i][s];
      return leaf_mask[leaves.first + s - operators] ? leaf_logits[i][s - operators] : -kInfinity;
    };

    const LogSoftmax log_probability(end, logit);
    arena.clear_offers(r);
    if (!log_probability.is_finite()) {
      arena.symbols[r * arena.offers] = kNotFinite;
      return;
    }

    const TreePlace place = grammar.place(arena, r);
    const float before = arena.prefix_score(r);
    for (int64_t s = 0; s < end; ++s) {
      if (place.allows(grammar.role(s), s < operators)) arena.make_offer(r, s, before + log_probability(logit(s)));
    }
  }
};

}  // namespace esib
