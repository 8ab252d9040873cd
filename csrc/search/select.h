// Beam selection that expands only the hypotheses on which the result can depend.
//
// Each round replays the ordinary beam search of a problem, level by level, from the offers known so far; a hypothesis
// that is not yet expanded takes its place in a beam but offers nothing. Let the bound be the score of the n_best-th
// finished hypothesis of that replay. Scores only fall, so what lies below the bound cannot displace what lies at or
// above it. Hence, once every unexpanded hypothesis in a beam lies below the bound, the n_best results are exactly
// those of the full search. Until then the best few of them are expanded. The idea of expanding in order of score is
// that of Meister, Vieira and Cotterell, "Best-First Beam Search" (TACL 2020).
//
// One that is nearly as likely as the best open one will almost surely be needed too, since that one's score has yet to
// fall. Expanding both at once saves an unsure problem many rounds, and costs a sure one nothing.
#pragma once

#include "platform/operation.h"
#include "search/arena.h"

namespace esib {

enum Status : int32_t { kOpen, kSolved, kFaulty };

// One index for each problem. `counts` must be zero before.
template <class Arena>
struct Select : IndexOp {
  static constexpr float kNearly = 0.3f;  // In log-probability. From 0.2 to 0.5 a search takes the same time.

  Arena arena;
  Span<int32_t> status;            // in and out [B]
  Matrix<int32_t> scratch;         // [B, 3 * beam_size]
  Matrix<int32_t> chosen;          // out [B, width]: offers to expand, then kNone
  Span<int32_t> counts;            // in and out, see Count
  Matrix<int32_t> result_symbols;  // out [B * n_best, max_length], written once a problem is solved
  Matrix<float> result_scores;     // out [B, n_best], likewise; places without a result are left alone
  int64_t least = 1;               // So many are chosen however far they lie below the best one.

  ESIB_HD int64_t size() const { return status.size; }
  ESIB_HD int64_t beam_size() const { return scratch.cols / 3; }

  ESIB_HD void run(int64_t b) const {
    for (int64_t k = 0; k < chosen.cols; ++k) chosen[b][k] = kNone;
    if (status[b] != kOpen) return;

    int32_t *beam = scratch[b], *next = beam + beam_size(), *taken = next + beam_size();
    bool faulty = arena.symbols[b * arena.offers] == kNotFinite;
    int64_t size = 0;
    for (; size < lesser(beam_size(), arena.offers) && arena.symbols[b * arena.offers + size] >= 0; ++size) {
      beam[size] = static_cast<int32_t>(b * arena.offers + size);
    }
    for (int64_t level = 1; level <= arena.max_length; ++level) {
      bool grows = false;
      for (int64_t i = 0; i < size; ++i) {
        if (arena.is_finished(beam[i])) continue;
        const int32_t child = arena.children[beam[i]];
        if (child == kNone) {
          propose(chosen[b], beam[i]);
        } else {
          grows = true;
          faulty |= arena.symbols[arena.row(child) * arena.offers] == kNotFinite;
        }
      }
      if (!grows) break;
      size = advance(beam, size, next, taken);
      int32_t* spare = beam;
      beam = next;
      next = spare;
    }
    if (faulty) {
      for (int64_t k = 0; k < chosen.cols; ++k) chosen[b][k] = kNone;
      status[b] = kFaulty;
      fetch_add(&counts[kFaultyProblems], 1);
      return;
    }

    const int64_t n_best = result_scores.cols;
    int64_t finished = 0;
    for (int64_t i = 0; i < size && finished < n_best; ++i) {
      if (arena.is_finished(beam[i])) beam[finished++] = beam[i];
    }
    const float bound = finished == n_best ? arena.scores[beam[n_best - 1]] : -kInfinity;
    const float near = chosen[b][0] == kNone ? 0 : arena.scores[chosen[b][0]] - kNearly;
    for (int64_t k = 0; k < chosen.cols && chosen[b][k] != kNone; ++k) {
      const float score = arena.scores[chosen[b][k]];
      if (score < bound || (k >= least && score < near)) chosen[b][k] = kNone;
    }
    if (chosen[b][0] != kNone) {
      fetch_add(&counts[kOpenProblems], 1);
      return;
    }
    status[b] = kSolved;
    for (int64_t rank = 0; rank < finished; ++rank) {
      result_scores[b][rank] = arena.scores[beam[rank]];
      spell(beam[rank], result_symbols[b * n_best + rank]);
    }
  }

 private:
  // Keeps the best `chosen.cols` offers, in order.
  ESIB_HD void propose(int32_t* best, int32_t offer) const {
    const auto beats = [&](int32_t other) { return other == kNone || arena.scores[offer] > arena.scores[other]; };
    int64_t k = chosen.cols - 1;
    if (!beats(best[k])) return;
    for (; k > 0 && beats(best[k - 1]); --k) best[k] = best[k - 1];
    best[k] = offer;
  }

  // What a hypothesis offers at this rank, or kNone: itself if it is finished, else its row's offers.
  ESIB_HD int64_t offer_of(int64_t hypothesis, int64_t rank) const {
    if (arena.is_finished(hypothesis)) return rank == 0 ? hypothesis : kNone;
    if (arena.children[hypothesis] == kNone || rank == arena.offers) return kNone;
    const int64_t offer = arena.row(arena.children[hypothesis]) * arena.offers + rank;
    return arena.symbols[offer] >= 0 ? offer : kNone;
  }

  // One level of the search: merges the sorted offers of `beam` into `next`. Ties go to the better parent.
  ESIB_HD int64_t advance(const int32_t* beam, int64_t size, int32_t* next, int32_t* taken) const {
    for (int64_t i = 0; i < size; ++i) taken[i] = 0;
    for (int64_t k = 0; k < beam_size(); ++k) {
      int64_t best = kNone, parent = 0;
      for (int64_t i = 0; i < size; ++i) {
        const int64_t offer = offer_of(beam[i], taken[i]);
        if (offer != kNone && (best == kNone || arena.scores[offer] > arena.scores[best])) {
          best = offer;
          parent = i;
        }
      }
      if (best == kNone) return k;
      next[k] = static_cast<int32_t>(best);
      ++taken[parent];
    }
    return beam_size();
  }

  ESIB_HD void spell(int64_t offer, int32_t* out) const {
    for (int64_t t = lesser(arena.nodes[arena.row_of(offer)].length, arena.max_length - 1); t >= 0; --t) {
      out[t] = arena.symbols[offer];
      offer = arena.offer(arena.nodes[arena.row_of(offer)].offer);
    }
  }
};

// Counts the chosen offers by kind. One index for each entry of `chosen`.
template <class Arena>
struct CountRows : IndexOp {
  static constexpr bool kInOrder = true;

  Arena arena;
  Indices chosen;         // [B * width]
  Span<int32_t> counts;   // in and out
  Span<int32_t> tickets;  // out [B * width]: the offer's number among those of its kind

  ESIB_HD int64_t size() const { return chosen.size; }

  ESIB_HD void run(int64_t i) const {
    tickets[i] = chosen[i] == kNone ? kNone : fetch_add(&counts[arena.kind(arena.offer(chosen[i]))], 1);
  }
};

}  // namespace esib
