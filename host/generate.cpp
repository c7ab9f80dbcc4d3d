#include <botrys/error.h>
#include <botrys/generate.h>

#include <numbers>

#include "host/io/matrix_writer.h"
#include "host/matrices.h"
#include "kernels/random.h"

namespace botrys {
namespace {

void check(const GenerateOptions& options) {
  if (options.rows < 1 || options.cols < 1 || options.k < 1)
    throw UsageError("rows, columns and k must be at least 1");
  if (options.cols > kernels::kMaxKMeansColumns || options.rows > (Index{1} << 56) / options.cols) {
    throw UsageError("the limits are 1,000,000 columns and 2^56 values");
  }
  if (!(options.spread >= 0 && options.spread <= 1e30))
    throw UsageError("the spread must be between 0 and 1e30");
}

template <class T>
void generate_row(const GenerateOptions& options, Index row, T* out) {
  const kernels::RandomStream random(options.seed);
  const kernels::RandomStream values = random.fork(0), angles = random.fork(1), centres = random.fork(2);
  for (Index c = 0; c < options.cols; ++c) {
    const Index cell = row * options.cols + c;
    if (options.shape == GenerateOptions::Shape::uniform) {
      constexpr int kBits = std::numeric_limits<T>::digits;  // No more, or rounding could give 1.
      out[c] = static_cast<T>(values.bits(cell) >> (64 - kBits)) / static_cast<T>(std::uint64_t{1} << kBits);
    } else {
      const double normal =  // Box and Muller.
          std::sqrt(-2 * std::log(1 - values.uniform(cell))) *
          std::cos(2 * std::numbers::pi * angles.uniform(cell));
      out[c] = static_cast<T>(20 * centres.uniform(row % options.k * options.cols + c) - 10 +
                              options.spread * normal);
    }
  }
}

Matrix generate_rows(Runtime& runtime, const GenerateOptions& options, Index first, Index count) {
  return with_precision(options.precision, [&]<class T>(T) {
    return build_rows<T>(runtime, count, options.cols,
                         [&](Index r, T* out) { generate_row(options, first + r, out); });
  });
}

}  // namespace

Matrix generate(Context& context, const GenerateOptions& options) {
  check(options);
  return generate_rows(context.runtime(), options, 0, options.rows);
}

void generate_file(Context& context, const GenerateOptions& options, const std::string& path) {
  check(options);
  Runtime& runtime = context.runtime();
  std::vector<std::string> names;
  names.reserve(options.cols);
  for (Index c = 0; c < options.cols; ++c) names.push_back(fmt::format("x{}", c));
  MatrixWriter writer(runtime, path, {options.rows, names, options.precision});
  const Index block = 16 * kernels::grain_for(options.cols);
  for (Index first = 0; first < options.rows; first += block) {
    writer.write(generate_rows(runtime, options, first, std::min(block, options.rows - first)).view);
    runtime.progress("writing", static_cast<double>(first + block), static_cast<double>(options.rows));
  }
  writer.commit();
}

}  // namespace botrys
