// Measures a device's peak rates, and how near the library's kernels come to them.
#pragma once

#include <botrys/context.h>

namespace botrys {

struct BenchOptions {
  double seconds = 0.3;  ///< Each measurement repeats for about so long, and keeps its best time.
  Index most_rows = 0;   ///< A cap on every shape. 0: none.
};

struct PeakRate {
  std::string
      name;  ///< "memory" in bytes; "float32", or "filter" in the filters' low precision, in operations.
  double per_second = 0;
};

struct KernelRate {
  std::string name;
  Index rows = 0, cols = 0, k = 0;
  double seconds = 0;
  std::string peak;                   ///< The name of the one that limits it.
  double per_second = 0;              ///< Of the bytes or operations that the plain method needs.
  double share = 0;                   ///< Of that peak.
  std::optional<double> rechecked{};  ///< As in KMeansResult.
};

struct BenchResult {
  std::string device;
  std::vector<PeakRate> peaks;
  std::vector<KernelRate> kernels;
};

/// On the context's device; if that is automatic, on a GPU if one is usable.
BenchResult bench(Context& context, const BenchOptions& options = {});

}  // namespace botrys
