#include "host/checks.h"

#include <botrys/error.h>

#include "host/matrices.h"

namespace botrys {

bool check_values(const AnyMatrixView& data, NaNs nans) {
  bool any_nan = false;
  std::visit(
      [&](auto view) {
        for (Index r = 0; r < view.rows; ++r) {
          for (Index c = 0; c < view.cols; ++c) {
            const double value = view(r, c);
            if (std::abs(value) <= kLargestValue) continue;
            if (std::isinf(value)) throw CellError(r, c, "the value is infinite");
            if (!std::isnan(value))
              throw CellError(r, c,
                              fmt::format("the value {:g} is past the limit of {:g}", value, kLargestValue));
            if (nans == NaNs::refused) throw CellError(r, c, "the value is NaN");
            any_nan = true;
          }
        }
      },
      data);
  return any_nan;
}

std::vector<kernels::Magnitudes> checked_magnitudes(Runtime& runtime, const Matrix& matrix, NaNs nans) {
  auto columns =
      std::visit([&](auto view) { return kernels::column_magnitudes(runtime.pool(), view); }, matrix.view);
  if (std::any_of(columns.begin(), columns.end(), [](auto m) { return m.largest > kLargestValue; }))
    check_values(matrix.view, nans);
  return columns;
}

kernels::Magnitudes check_weights(std::span<const double> weights, Index rows) {
  if (weights.empty()) return {1, 1};
  if (std::ssize(weights) != rows)
    throw UsageError(fmt::format("{} weights for {} rows", weights.size(), rows));
  kernels::Magnitudes range;
  for (Index r = 0; r < rows; ++r) {
    const double weight = weights[r];
    if (!(weight == 0 || (weight >= 1e-100 && weight <= 1e100))) {
      throw CellError(r, -1,
                      fmt::format("the weight is {:g}; it must be 0, or between 1e-100 and 1e100", weight));
    }
    if (weight > 0) range = {std::min(range.smallest, weight), std::max(range.largest, weight)};
  }
  if (range.largest == 0) throw InputError("every weight is zero");
  return range;
}

Matrix unit_rows(Runtime& runtime, const AnyMatrixView& data, Centring centring) {
  const bool centred = centring == Centring::by_row;
  return std::visit(
      [&]<class T>(MatrixView<T> view) {
        return build_rows<T>(runtime, view.rows, view.cols, [&](Index r, T* out) {
          const double first = centred ? view(r, 0) : 0;
          double shift = 0, largest = 0, sum = 0;
          for (Index c = 0; c < view.cols && centred; ++c) shift += view(r, c) - first;
          shift /= static_cast<double>(view.cols);
          const auto value = [&](Index c) { return view(r, c) - first - shift; };
          for (Index c = 0; c < view.cols; ++c) largest = std::max(largest, std::abs(value(c)));
          if (largest == 0) {
            throw CellError(r, -1,
                            centred ? "every value is the same, so the correlation is undefined"
                                    : "every value is zero, so the cosine distance is undefined");
          }
          for (Index c = 0; c < view.cols; ++c)
            sum += kernels::UnitScale::get_scaled_square(value(c), largest);
          const kernels::UnitScale scale{largest, 1 / std::sqrt(sum)};
          for (Index c = 0; c < view.cols; ++c) out[c] = static_cast<T>(scale.apply(value(c)));
        });
      },
      data);
}

}  // namespace botrys
