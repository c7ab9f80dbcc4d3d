#include "host/kmeans/problem.h"

#include <botrys/error.h>

#include <numeric>

#include "host/checks.h"
#include "host/matrices.h"
#include "host/shuffle.h"

namespace botrys {
namespace {

using kernels::BitRange;
using kernels::greater;
using kernels::lesser;
using kernels::Magnitudes;

constexpr int kMaxScaleExponent = 300;

// Medians of three, of three of those, and so on (Tukey's ninther), so that outliers do not blunt the
// filters. It takes whole rows at a time.
template <class T>
std::vector<T> rough_medians(const T* rows, Index count, Index cols, Index taken) {
  std::vector<T> medians(taken / 3 * cols);
  for (; taken > 1; taken /= 3, rows = medians.data(), count = taken) {
    for (Index i = 0, third = taken / 3; i < third; ++i) {
      const T *x = rows + i % count * cols, *y = rows + (i + third) % count * cols,
              *z = rows + (i + 2 * third) % count * cols;
      for (Index c = 0; c < cols; ++c)
        medians[i * cols + c] = greater(lesser(x[c], y[c]), lesser(greater(x[c], y[c]), z[c]));
    }
  }
  medians.resize(cols);
  return medians;
}

template <class T>
kernels::Frame frame_of(MatrixView<T> sample, Index taken, std::span<const Magnitudes> columns) {
  const std::vector<T> origin = rough_medians(sample.data, sample.rows, sample.cols, taken);
  std::vector<double> reaches(sample.rows);
  for (Index i = 0; i < sample.rows; ++i) {
    const T* row = &sample(i, 0);
    reaches[i] = std::transform_reduce(
        row, row + sample.cols, origin.begin(), 0.0, [](double a, double b) { return greater(a, b); },
        [](double a, double b) { return std::abs(a - b); });
  }
  std::erase(reaches, 0.0);
  std::ranges::nth_element(reaches, reaches.begin() + std::ssize(reaches) / 2);
  const double spread = reaches.empty() ? std::ranges::max(columns, {}, &Magnitudes::largest).largest
                                        : reaches[reaches.size() / 2];
  return {{origin.begin(), origin.end()},
          spread > 0 ? std::ldexp(1.0, std::min(-std::ilogb(spread), kMaxScaleExponent)) : 1};
}

BitRange bits_of(Magnitudes column, int precision) {
  if (column.largest == 0) return {};
  return {std::ilogb(column.smallest) + 1 - precision, std::ilogb(column.largest) + 1};
}

// The leading limbs of problem.sums that resolve 16 bits below the spread of the rows.
int count_minibatch_limbs(const kernels::KMeansProblem& problem, int weight_range_bits) {
  const auto [limb_count, radix] = problem.sums.digits;
  const int scale_exponent = std::ilogb(problem.frame.scale);
  if (scale_exponent == kMaxScaleExponent) return limb_count;  // The spread may be arbitrarily smaller.
  const auto value_scales = std::span(problem.sums.scales).first(problem.frame.origin.size());
  const int top_exponent = std::ilogb(radix) - std::ilogb(std::ranges::min(value_scales));
  const int bit_count = std::max(top_exponent + scale_exponent, 0) + weight_range_bits + 16;
  return std::min(static_cast<int>(kernels::ceil_div(bit_count, std::ilogb(radix))), limb_count);
}

}  // namespace

BitRange PreparedProblem::take_weights(std::span<const double> weights, Index rows) {
  if (weights.empty()) return {0, 1};
  const Magnitudes range = check_weights(weights, rows);
  weight_unit_ = std::ldexp(1.0, std::ilogb(range.largest) + 1);
  weights_.reserve(rows);
  for (const double weight : weights) weights_.push_back(weight / weight_unit_);
  return bits_of({range.smallest / weight_unit_, range.largest / weight_unit_}, 53);
}

PreparedProblem::PreparedProblem(SpreadRows rows, const KMeansInput& input) : rows_(std::move(rows)) {
  Runtime& runtime = rows_.runtime();
  const BitRange weight_bits = take_weights(input.weights, rows_.rows());
  if (runtime.device().kind != Device::Kind::cpu) rows_.pack_on_device();
  std::vector<Magnitudes> columns = rows_.magnitudes();
  if (input.cosine) {
    rows_.scale_to_unit_length();
    columns = rows_.magnitudes();
  }
  const Index wanted = rows_.rows() <= 1000 || rows_.cols() > 4096 ? 27 : rows_.rows() <= 20'000 ? 81 : 243;
  const Matrix sample = rows_.fetch(evenly_spaced(rows_.rows(), wanted));
  problem_.frame = std::visit([&](auto view) { return frame_of(view, wanted, columns); }, sample.view);

  int precision = 53;
  if (rows_.precision() == Precision::float32) {
    // Ranks may store different types, but must agree on the format of the sums.
    const bool is_stored_unscaled = rows_.team().size() == 1 && rows_.pieces()[0].stored && !input.cosine;
    if (weights_.empty())
      precision = kernels::get_significand_bits(is_stored_unscaled ? rows_.pieces()[0].stored->type
                                                                   : ElementType::float32);
    double largest = input.largest_start;
    for (const Magnitudes& column : columns) largest = std::max(largest, column.largest);
    if (largest > kernels::kLargestFloatValue || problem_.frame.scale * kernels::kSmallestFloatSpread > 1) {
      rows_.transform(Precision::float64, [&runtime](const AnyMatrixView& block) {
        return copy_as<double>(runtime, std::get<0>(block));
      });
    }
  }

  std::vector<BitRange> bits;
  for (Magnitudes column : columns) {
    BitRange range = bits_of(column, precision);
    if (!weights_.empty()) range.low += weight_bits.low + 52;  // The exponent of the least weight.
    bits.push_back(range);
  }
  bits.push_back(weight_bits);
  problem_.sums = kernels::SumFormat::covering(bits, rows_.rows());
  minibatch_limb_count_ = count_minibatch_limbs(problem_, weights_.empty() ? 0 : -(weight_bits.low + 52));
  problem_.values = {
      .type = rows_.precision() == Precision::float64 ? ElementType::float64 : ElementType::float32,
      .column_count = rows_.cols()};
  problem_.needs_seeding = input.needs_seeding;
  problem_.needs_minibatch = input.needs_minibatch;
  problem_.weights = weights_.empty() ? nullptr : weights_.data();
  problem_.rows = rows_.rows();
  problem_.cols = rows_.cols();
  problem_.max_k = input.max_k;
  problem_.spherical = input.cosine;
}

kernels::KMeansProblem PreparedProblem::part(const SpreadRows::Piece& piece) const {
  kernels::KMeansProblem part = problem_;
  if (piece.held) {
    part.values.data = values_of(*piece.held);
  } else if (piece.stored) {
    part.values = *piece.stored;
  }
  if (part.weights != nullptr) part.weights += piece.first;
  part.rows = piece.count;
  part.on_device = !piece.held && piece.stored && rows_.device() >= 0;
  return part;
}

kernels::KMeansProblem PreparedProblem::passing(const kernels::Backend& backend, Index block_rows) const {
  kernels::KMeansProblem part = problem_;
  part.rows = std::min(block_rows, problem_.rows);
  part.passing = true;
  part.on_device = backend.name() != "cpu";
  return part;
}

}  // namespace botrys
