// The parts of the program that the sanitizers watch. Each throws std::runtime_error on a wrong result.
#pragma once

#include <stdexcept>
#include <string>

#include "operations.h"

namespace esib {

using Backend = void (*)(const Operation&);

void on_cpu(const Operation& operation);
void on_cuda(const Operation& operation);

inline void expect(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("expected " + what);
}

void check_rows();
void check_attention();
void check_cached();
void check_wild_indices();
void check_tree_search();
void check_pointer_search();
void check_wild_arenas();
void check_devices();

}  // namespace esib
