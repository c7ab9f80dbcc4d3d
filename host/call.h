// What surrounds every public call of a method.
#pragma once

#include <botrys/error.h>
#include <botrys/rows.h>

#include "host/runtime.h"

namespace botrys {

/// While the result lives, Runtime::verify_inputs throws if a sample of the elements of `rows` has changed.
/// Null for rows that are not in host memory.
std::shared_ptr<const void> watch_rows(const Runtime& runtime, const Rows& rows);

/// Runs `work` in a CallScope. If `rows` or an open file has changed meanwhile, that error replaces the
/// result, or whatever error the changed values caused.
template <class Work>
auto run_call(Runtime& runtime, const Rows& rows, const Work& work) {
  const Runtime::CallScope scope(runtime);
  const std::shared_ptr<const void> watch = watch_rows(runtime, rows);
  try {
    auto result = work();
    runtime.verify_inputs();
    return result;
  } catch (const Error&) {
    runtime.verify_inputs();
    throw;
  }
}

/// The same for a call that all ranks make together.
template <class Work>
auto run_collective_call(Runtime& runtime, const Rows& rows, const Work& work) {
  return runtime.team().together([&] { return run_call(runtime, rows, work); });
}

/// Collective: throws InputError unless all ranks have the same `values`.
void require_same_on_all_ranks(const Runtime& runtime, const AnyMatrixView& values);

}  // namespace botrys
