// The two halves of predict(), for callers that go block by block.
#pragma once

#include <botrys/model.h>

#include "host/runtime.h"

namespace botrys {

void check_prediction(const Model& model, bool memberships);

/// It reuses the memory of `out`.
void predict_rows(Runtime& runtime, const Model& model, const AnyMatrixView& values, bool memberships,
                  Prediction& out);

}  // namespace botrys
