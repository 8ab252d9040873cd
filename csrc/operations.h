// Every operation of the extension. Both devices can launch each of them.
#pragma once

#include <variant>

#include "nn/attention.h"
#include "nn/gate.h"
#include "nn/gather.h"
#include "tree/expand.h"
#include "tree/offers.h"
#include "tree/select.h"

namespace esib {

using Operation = std::variant<Gather, Scatter, Gate, GateBackward, Scores, ScoresQueryBackward, ScoresKeyBackward,
                               Pool, PoolScoresBackward, PoolValuesBackward, MakeOffers, Select, CountRows, AppendRows>;

}  // namespace esib
