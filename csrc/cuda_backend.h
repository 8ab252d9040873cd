// The CUDA back end. It allocates nothing and waits for nothing, so its launches can be captured in a graph.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "operations.h"

namespace esib::cuda {

// Queues the operation on a stream of that device. Throws std::runtime_error if the launch is refused.
void run(const Operation& operation, int device, std::uintptr_t stream);

// Queues an empty kernel. If that fails: what is at fault ("driver", "architecture" or "other"), and CUDA's message.
std::optional<std::pair<std::string, std::string>> probe(int device, std::uintptr_t stream);

// That of the runtime linked in, such as "13.0".
std::string runtime_version();

}  // namespace esib::cuda
