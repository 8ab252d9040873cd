// The calling thread's CUDA context. Only the driver can tell it, and the driver is loaded at first use, not linked.
#pragma once

namespace esib::cuda {

// Null if the thread has none, or there is no driver.
void* current_context();

void set_current_context(void* context);

}  // namespace esib::cuda
