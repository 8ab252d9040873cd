#pragma once

#include <math.h>

#include "platform/portable.h"

namespace esib {

// Turns the logits logit(0) .. logit(size - 1) into log-probabilities, in one thread.
struct LogSoftmax {
  float top = -kInfinity, log_total = 0;

  template <class Logit>
  ESIB_HD LogSoftmax(int64_t size, Logit logit) {
    float total = 0;
    for (int64_t i = 0; i < size; ++i) top = fmaxf(top, logit(i));
    for (int64_t i = 0; i < size; ++i) total += expf(logit(i) - top);
    log_total = logf(total);
  }

  // False if a logit was NaN or infinity, or all were -infinity.
  ESIB_HD bool is_finite() const { return log_total >= 0; }
  ESIB_HD float operator()(float logit) const { return (logit - top) - log_total; }
};

}  // namespace esib
