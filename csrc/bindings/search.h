// What the entry points of both searches share. The structs in search/ say what each argument means.
#pragma once

#include <pybind11/stl.h>

#include <limits>
#include <vector>

#include "bindings/call.h"

namespace esib {

constexpr int64_t kLargestIndex = std::numeric_limits<int32_t>::max();

// `tensors`, `count` in all, start with nodes [rows, fields], problems [rows], then symbols, scores and children, each
// [rows, offers].
template <class Node>
SearchArena<Node> read_search_arena(Call& call, const Handles& tensors, size_t count, int64_t max_length) {
  call.require(tensors.size() == count, "arena", "holds the wrong number of tensors");
  call.require(max_length >= 1 && max_length <= kLargestIndex, "max_length", "is out of range");
  const Matrix<int32_t> nodes = call.matrix<int32_t>(tensors[0], "arena nodes", kAny, SearchArena<Node>::kNodeFields);
  const Matrix<int32_t> symbols = call.matrix<int32_t>(tensors[2], "arena symbols", nodes.rows);
  const int64_t rows = nodes.rows, offers = symbols.cols;
  call.require(rows * offers > 0 && rows * offers <= kLargestIndex, "arena", "must hold 1 to 2^31 - 1 offers");
  return {{reinterpret_cast<Node*>(call.flat(nodes, "arena nodes").data), rows},
          call.span<int32_t>(tensors[1], "arena problems", rows),
          call.flat(symbols, "arena symbols"),
          call.flat(call.matrix<float>(tensors[3], "arena scores", rows, offers), "arena scores"),
          call.flat(call.matrix<int32_t>(tensors[4], "arena children", rows, offers), "arena children"),
          offers,
          max_length};
}

template <class Arena>
void check_new_rows(const Call& call, const Arena& arena, int64_t first_row, int64_t rows) {
  call.require(first_row >= 0 && first_row <= arena.nodes.size - rows, "first_row",
               "must leave the rows inside the arena");
}

struct Selection {
  py::handle status, scratch, chosen, tickets, counts, result_symbols, result_scores;
};

template <class SelectOp, class CountOp, class Arena>
void select_and_count(Call& call, const Arena& arena, const Selection& tensors, int64_t least) {
  SelectOp select;
  select.arena = arena;
  call.require(least >= 1, "least", "must be positive");
  select.least = least;
  select.status = call.span<int32_t>(tensors.status, "status");
  const int64_t problems = select.size();
  call.require(problems <= arena.nodes.size, "arena", "must hold a row for each problem");
  select.scratch = call.matrix<int32_t>(tensors.scratch, "scratch", problems);
  call.require(select.scratch.cols >= 3, "scratch", "must have three columns for each place in the beam");
  select.chosen = call.matrix<int32_t>(tensors.chosen, "chosen", problems);
  call.require(select.chosen.cols >= 1, "chosen", "must have a column");
  select.counts = call.span<int32_t>(tensors.counts, "counts", arena.count_entries());
  select.result_scores = call.matrix<float>(tensors.result_scores, "result_scores", problems);
  const int64_t n_best = select.result_scores.cols, width = select.chosen.cols;
  call.require(n_best >= 1 && n_best <= select.beam_size(), "result_scores", "must have 1 to beam_size columns");
  select.result_symbols =
      call.matrix<int32_t>(tensors.result_symbols, "result_symbols", problems * n_best, arena.max_length);

  CountOp count;
  count.arena = arena;
  const Span<int32_t> all_chosen = call.flat(select.chosen, "chosen");
  count.chosen = {all_chosen.data, all_chosen.size};
  count.counts = select.counts;
  count.tickets = call.flat(call.matrix<int32_t>(tensors.tickets, "tickets", problems, width), "tickets");
  call.launch(select);
  call.launch(count);
}

// Fills an operation's `chosen` and `tickets`, and returns the number of problems.
template <class Append>
int64_t read_chosen(Call& call, Append& op, py::handle chosen, py::handle tickets) {
  const Matrix<const int32_t> offers = call.matrix<const int32_t>(chosen, "chosen");
  op.chosen = call.flat(offers, "chosen");
  op.tickets = call.flat(call.matrix<const int32_t>(tickets, "tickets", offers.rows, offers.cols), "tickets");
  return offers.rows;
}

}  // namespace esib
