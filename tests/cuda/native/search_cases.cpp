// The integer operations of both searches.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "buffers.h"
#include "cases.h"

namespace esib {
namespace {

constexpr int64_t kLeaves = 3, kBeam = 3, kBest = 2, kLength = 7;

// The arguments of a search. Integers start as zero, or with `wild` as anything in about -wild .. wild.
template <class Offers, class SelectOp, class CountOp, class Append>
struct Search {
  Search(int64_t problems, int64_t wild) : problems(problems), wild(wild) {}

  Span<int32_t> span(int64_t size) { return make.integers<int32_t>(size, wild > 99 ? -wild : -wild / 4, wild); }
  Matrix<int32_t> matrix(int64_t rows, int64_t cols) { return {span(rows * cols).data, rows, cols, cols}; }

  template <class Node>
  SearchArena<Node> make_arena(int64_t rows) {
    const SearchArena<Node> arena{{reinterpret_cast<Node*>(span(rows * SearchArena<Node>::kNodeFields).data), rows},
                                  span(rows),
                                  span(rows * kBeam),
                                  {make.floats<float>(1, rows * kBeam).data, rows * kBeam},
                                  span(rows * kBeam),
                                  kBeam,
                                  kLength};
    if (!wild) std::iota(arena.problems.data, arena.problems.data + problems, 0);
    return arena;
  }

  template <class Arena>
  void use(const Arena& arena) {
    offers.arena = select.arena = count.arena = append.arena = arena;
    select.status = make.integers<int32_t>(problems, kOpen, kOpen);
    select.scratch = matrix(problems, 3 * kBeam);
    select.chosen = matrix(problems, kBest);
    select.counts = count.counts = span(arena.count_entries());
    select.result_symbols = make.integer_matrix(problems * kBest, kLength, kNone, kNone);
    select.result_scores = make.floats<float>(problems, kBest);
    count.chosen = append.chosen = {select.chosen.data, problems * kBest};
    count.tickets = span(problems * kBest);
    append.tickets = {count.tickets.data, count.tickets.size};
  }

  // The order of a round's rows differs between runs, so the logits depend only on what a row stands for.
  template <class Shift>
  Matrix<const float> logits(int64_t rows, int64_t cols, Shift shift) {
    const auto& arena = offers.arena;
    const Span<const float> values = make.span<const float>(rows * cols, [&](int64_t i) {
      const int64_t r = offers.first_row + i / cols, length = arena.nodes[r].length;
      const int64_t symbol = length ? arena.symbols[arena.offer(arena.nodes[r].offer)] : 0;
      const uint64_t place = 100 * length + 10000 * symbol + i % cols + cols * 1000;
      const float value = mix64(mix64(arena.problems[r]) + place) % 10007 / 5000.0f;
      return wild && i % 11 == 0 ? NAN : value + shift(r, i % cols);
    });
    return {values.data, rows, cols, cols};
  }

  // Returns the number of rows to add.
  int64_t choose(Backend run) {
    run(offers);
    const Span<int32_t> counts = select.counts;
    std::fill_n(counts.data, counts.size, 0);
    run(select);
    run(count);
    return std::accumulate(counts.data + kNewRows, counts.data + counts.size, int64_t{0});
  }

  void add_rows(Backend run, int64_t first, int64_t rows) {
    append.first_row = first;
    append.plan = make.integer_matrix(plan_rows, rows, 0, 0);
    run(append);
  }

  const int64_t problems, wild;
  int64_t plan_rows = 0;
  Buffers make{Dtype::kFloat32, false};
  Offers offers;
  SelectOp select;
  CountOp count;
  Append append;
};

struct TreeSearch : Search<TreeOffers, TreeSelect, TreeCount, TreeAppend> {
  static constexpr int64_t kOperators = 2;

  TreeSearch(int64_t problems, int64_t rows, int64_t wild) : Search(problems, wild) {
    use(TreeArena{make_arena<TreeNode>(rows), kOperators});
    const Span<int32_t> offsets = span(problems + 1);
    for (int64_t b = 0; !wild && b <= problems; ++b) offsets[b] = static_cast<int32_t>(b * kLeaves);
    offers.leaf_offsets = append.leaf_offsets = {offsets.data, offsets.size};
    offers.leaf_mask = make.span<const bool>(problems * kLeaves, [](int64_t i) { return i % 5 != 0; });
    offers.grammar.roles = make.span<const int32_t>(3, [&](int64_t s) {
      return s == 0 ? kPlain : s == 1 ? (wild ? kSeparator : kEqualsSign) : kUnknown;
    });
    append.counts = {count.counts.data, count.counts.size};
    plan_rows = kMerges + 2 * (wild ? 1 : kLength / 2);
  }

  int64_t round(Backend run, int64_t first, int64_t rows) {
    offers.first_row = first;
    offers.operator_logits = logits(rows, kOperators, [](int64_t, int64_t) { return 1.0f; });
    offers.leaf_logits = logits(rows, kLeaves, [](int64_t, int64_t) { return 0.0f; });
    return choose(run);
  }
};

struct PointerSearch : Search<PointerOffers, PointerSelect, PointerCount, PointerAppend> {
  static constexpr int64_t kOperators = 5, kOperands = kLeaves + kLength;

  PointerSearch(int64_t problems, int64_t rows, int64_t wild) : Search(problems, wild) {
    const PointerArena arena{make_arena<PointerNode>(rows), matrix(rows, kLength), matrix(rows, kOperands)};
    for (int64_t b = 0; !wild && b < problems; ++b) {
      const int32_t leaves = arena.nodes[b].leaves = static_cast<int32_t>(1 + b % kLeaves);
      std::fill(arena.candidates[b] + leaves, arena.candidates[b] + kOperands, kNone);
    }
    use(arena);
    append.leaves = kLeaves;
    plan_rows = kPointerPlanRows;
  }

  int64_t round(Backend run, int64_t first, int64_t rows) {
    offers.first_row = first;
    offers.operator_logits = logits(rows, kOperators, [](int64_t, int64_t op) { return op >= kEquals ? 3.0f : 0.0f; });
    offers.operand_logits = logits(rows, 2 * kOperands, [&](int64_t r, int64_t a) {
      return offers.arena.candidates[r][a % kOperands] == kNone ? -kInfinity : 0.0f;
    });
    offers.scratch = matrix(rows, 2 * kBeam);
    return choose(run);
  }
};

template <class S>
std::vector<int32_t> results(Backend run, int64_t problems) {
  S search(problems, problems * kLength * kBeam * 2, 0);
  for (int64_t first = 0, rows = problems; rows > 0;) {
    const int64_t added = search.round(run, first, rows);
    first += rows;
    rows = added;
    search.add_rows(run, first, rows);
  }
  const Matrix<int32_t> symbols = search.select.result_symbols;
  return {symbols.data, symbols[symbols.rows]};
}

// The sizes give blocks of one thread, of part of a warp and of several warps, and a grid that must stride.
template <class S>
void compare_searches() {
  for (const int64_t problems : {1, 37, 4200}) {
    const std::vector<int32_t> expected = results<S>(on_cpu, problems);
    expect(results<S>(on_cuda, problems) == expected, "the same results of " + std::to_string(problems) + " problems");
    expect(std::count(expected.begin(), expected.end(), kNone) < problems * kBest * kLength, "some results");
  }
}

// Nothing can be said of the results: it is for AddressSanitizer and UBSan to object.
template <class S>
void run_wild() {
  for (const Backend run : {on_cpu, on_cuda}) {
    for (const int64_t wild : {3, 4, 8, 20, 60, 1000, 0x7fffffff}) {
      S search(9, 20, wild);
      search.add_rows(run, 15, 5);
      search.round(run, 16, 4);
      search.add_rows(run, 2, 18);
    }
  }
}

}  // namespace

void check_tree_search() { compare_searches<TreeSearch>(); }

void check_pointer_search() { compare_searches<PointerSearch>(); }

void check_wild_arenas() {
  run_wild<TreeSearch>();
  run_wild<PointerSearch>();
}

}  // namespace esib
