// From a row's three sets of logits to its offers: the exact best few over operator x operand x operand.
//
// A tuple's score is a sum of three terms. So the pair of the i-th best first and the j-th best second operand, from
// 1, is matched or beaten by i j - 1 others, and only pairs with i j <= offers need be tried.
#pragma once

#include "pointer/arena.h"
#include "search/log_softmax.h"

namespace esib {

// Fills the offers of rows first_row .. first_row + R - 1. Ties go to the lower operator, then to the better operands.
struct PointerOffers : IndexOp {
  PointerArena arena;
  int64_t first_row = 0;
  Matrix<const float> operator_logits;  // [R, O]
  Matrix<const float> operand_logits;   // [R, 2 K]: of the first operand, then of the second; -infinity where masked
  Matrix<int32_t> scratch;              // [R, 2 * offers]

  ESIB_HD int64_t size() const { return operator_logits.rows; }

  ESIB_HD void run(int64_t i) const {
    const int64_t r = first_row + i, operands = arena.candidates.cols;
    const PointerNode node = arena.nodes[r];
    const bool may_end = node.length && arena.operator_of(arena.offer(node.offer)) == kEquals;
    const auto logit = [&](int64_t op) {
      return op == kBegin || (op == kEnd && !may_end) ? -kInfinity : operator_logits[i][op];
    };
    const float *firsts = operand_logits[i], *seconds = firsts + operands;
    const LogSoftmax of_operator(operator_logits.cols, logit);
    const LogSoftmax of_first(operands, [&](int64_t a) { return firsts[a]; });
    const LogSoftmax of_second(operands, [&](int64_t a) { return seconds[a]; });

    arena.clear_offers(r);
    if (!(of_operator.is_finite() && of_first.is_finite() && of_second.is_finite())) {
      arena.symbols[r * arena.offers] = kNotFinite;
      return;
    }
    int32_t *best_firsts = scratch[i], *best_seconds = best_firsts + arena.offers;
    const int64_t ranked = rank(firsts, best_firsts);
    rank(seconds, best_seconds);

    // Only an equation may stand before the end, which must come at the last step.
    const int64_t steps_left = arena.max_length - node.length;
    const float before = arena.prefix_score(r);
    for (int64_t op = kEnd; op < operator_logits.cols; ++op) {
      if (op != kEnd && steps_left < (op == kEquals ? 2 : 3)) continue;
      const float own = of_operator(logit(op));
      if (op < kEquals) {
        arena.make_offer(r, arena.symbol(op, 0, 0), before + own);
        continue;
      }
      for (int64_t a = 0; a < ranked; ++a) {
        for (int64_t b = 0; b < ranked && (a + 1) * (b + 1) <= arena.offers; ++b) {
          const float pair = of_first(firsts[best_firsts[a]]) + of_second(seconds[best_seconds[b]]);
          if (!arena.make_offer(r, arena.symbol(op, best_firsts[a], best_seconds[b]), before + (own + pair))) break;
        }
      }
    }
  }

 private:
  // Lists the best operands in order, ties to the lower one, and returns how many those are.
  ESIB_HD int64_t rank(const float* logits, int32_t* best) const {
    int64_t size = 0;
    for (int64_t a = 0; a < arena.candidates.cols; ++a) {
      if (size == arena.offers && !(logits[a] > logits[best[size - 1]])) continue;
      size = lesser(size + 1, arena.offers);
      int64_t k = size - 1;
      for (; k > 0 && logits[a] > logits[best[k - 1]]; --k) best[k] = best[k - 1];
      best[k] = static_cast<int32_t>(a);
    }
    return size;
  }
};

}  // namespace esib
