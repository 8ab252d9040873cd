// The integer operations of the tree search.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "buffers.h"
#include "cases.h"

namespace esib {
namespace {

constexpr int64_t kOperators = 2, kLeaves = 3, kBeam = 3, kBest = 2, kLength = 7;

// The arguments of a search. Integers start as zero, or with `wild` as anything in about -wild .. wild.
struct Search {
  Search(int64_t problems, int64_t rows, int64_t wild) : wild(wild) {
    const auto span = [&](int64_t size) { return make.integers<int32_t>(size, wild > 99 ? -wild : -wild / 4, wild); };
    const auto matrix = [&](int64_t cols) { return Matrix<int32_t>{span(problems * cols).data, problems, cols, cols}; };
    const Arena arena{{reinterpret_cast<Node*>(span(rows * kNodeFields).data), rows},
                      span(rows),
                      span(rows * kBeam),
                      {make.floats<float>(1, rows * kBeam).data, rows * kBeam},
                      span(rows * kBeam),
                      kBeam,
                      kOperators,
                      kLength};
    offers.arena = select.arena = count.arena = append.arena = arena;
    const Span<int32_t> offsets = span(problems + 1);
    for (int64_t b = 0; !wild && b <= problems; ++b) offsets[b] = static_cast<int32_t>(b * kLeaves);
    if (!wild) std::iota(arena.problems.data, arena.problems.data + problems, 0);
    offers.leaf_offsets = append.leaf_offsets = {offsets.data, offsets.size};
    offers.leaf_mask = make.span<const bool>(problems * kLeaves, [](int64_t i) { return i % 5 != 0; });

    select.status = make.integers<int32_t>(problems, kOpen, kOpen);
    select.scratch = matrix(3 * kBeam);
    select.chosen = matrix(kBest);
    select.counts = count.counts = span(kRightRows + arena.max_merges() + 1);
    select.result_symbols = make.integer_matrix(problems * kBest, kLength, kNone, kNone);
    select.result_scores = make.floats<float>(problems, kBest);
    count.chosen = append.chosen = {select.chosen.data, problems * kBest};
    count.tickets = span(problems * kBest);
    append.counts = {count.counts.data, count.counts.size};
    append.tickets = {count.tickets.data, count.tickets.size};
  }

  // The order of a round's rows differs between runs, so the logits depend only on what a row stands for.
  Matrix<const float> logits(int64_t first, int64_t rows, int64_t cols) {
    const Span<const float> values = make.span<const float>(rows * cols, [&](int64_t i) {
      const int64_t r = first + i / cols;
      const Node& node = offers.arena.nodes[r];
      const uint64_t place = 100 * int64_t{node.length} + 10 * int64_t{node.waiting} + i % cols + cols * 1000;
      const float value = mix64(mix64(offers.arena.problems[r]) + place) % 10007 / 5000.0f;
      return wild && i % 11 == 0 ? NAN : value + (cols == kOperators);
    });
    return {values.data, rows, cols, cols};
  }

  // Returns the number of rows added after `first + rows`.
  int64_t round(Backend run, int64_t first, int64_t rows) {
    offers.first_row = first;
    offers.operator_logits = logits(first, rows, kOperators);
    offers.leaf_logits = logits(first, rows, kLeaves);
    run(offers);
    const Span<int32_t> counts = select.counts;
    std::fill_n(counts.data, counts.size, 0);
    run(select);
    run(count);
    return std::accumulate(counts.data + kLeftRows, counts.data + counts.size, int64_t{0});
  }

  void add_rows(Backend run, int64_t first, int64_t rows, int64_t merges) {
    append.first_row = first;
    append.plan = make.integer_matrix(kMerges + 2 * merges, rows, 0, 0);
    run(append);
  }

  const int64_t wild;
  Buffers make{Dtype::kFloat32, false};
  MakeOffers offers;
  Select select;
  CountRows count;
  AppendRows append;
};

std::vector<int32_t> results(Backend run, int64_t problems) {
  Search search(problems, problems * kLength * kBeam, 0);
  for (int64_t first = 0, rows = problems; rows > 0;) {
    const int64_t added = search.round(run, first, rows);
    first += rows;
    rows = added;
    search.add_rows(run, first, rows, kLength / 2);
  }
  const Matrix<int32_t> symbols = search.select.result_symbols;
  return {symbols.data, symbols[symbols.rows]};
}

}  // namespace

// The sizes give blocks of one thread, of part of a warp and of several warps, and a grid that must stride.
void check_search() {
  for (const int64_t problems : {1, 37, 4200}) {
    const std::vector<int32_t> expected = results(on_cpu, problems);
    expect(results(on_cuda, problems) == expected, "the same trees for " + std::to_string(problems) + " problems");
    expect(std::count(expected.begin(), expected.end(), kNone) < problems * kBest * kLength, "some trees");
  }
}

// Nothing can be said of the results: it is for AddressSanitizer and UBSan to object.
void check_wild_arenas() {
  for (const Backend run : {on_cpu, on_cuda}) {
    for (const int64_t wild : {3, 4, 8, 20, 60, 1000, 0x7fffffff}) {
      Search search(9, 20, wild);
      search.add_rows(run, 15, 5, 1);
      search.round(run, 16, 4);
      search.add_rows(run, 2, 18, 1);
    }
  }
}

}  // namespace esib
