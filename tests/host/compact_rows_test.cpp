// Rows of 16 and 8 bits, and rows on the GPU, must give the bits of the same values as float32 in host
// memory.
#include <gmock/gmock.h>

#include <cstring>
#include <random>

#include "tests/support/backends.h"
#include "tests/support/device_memory.h"
#include "tests/support/kmeans_oracle.h"

namespace botrys::test {
namespace {

struct TypedSample {
  std::vector<char> bytes;
  TypedMatrixView view;  // Of `bytes`.
  Sample widened;
};

// The value of a binary floating-point number, from the format's definition.
double decode_float_bits(unsigned bits, int mantissa_bits, int bias) {
  const unsigned exponent = (bits & 0x7fff) >> mantissa_bits;
  const unsigned mantissa = bits & ((1U << mantissa_bits) - 1);
  const double magnitude = std::ldexp(exponent > 0 ? mantissa + (1U << mantissa_bits) : mantissa,
                                      static_cast<int>(std::max(exponent, 1U)) - bias - mantissa_bits);
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

// Random bit patterns. Floats have exponents near 0, and float16 also has subnormals.
TypedSample make_typed_sample(ElementType type, Index rows, Index cols) {
  std::mt19937 random(static_cast<unsigned>(cols));
  const int element_bytes = type == ElementType::float32 ? 4 : type >= ElementType::int8 ? 1 : 2;
  std::vector<char> bytes(rows * cols * element_bytes);
  std::vector<double> values;
  for (Index i = 0; i < rows * cols; ++i) {
    auto bits = static_cast<std::uint32_t>(random());
    if (type == ElementType::float16) {
      bits = (bits & 0x8fff) | (i % 7 == 0 ? 0 : 0x3000);
      values.push_back(decode_float_bits(bits, 10, 15));
    } else if (type == ElementType::bfloat16) {
      bits = (bits & 0x81ff) | 0x3e00;
      values.push_back(decode_float_bits(bits, 7, 127));
    } else if (type == ElementType::float32) {
      bits = (bits & 0x81ffffff) | 0x3e000000;
      values.push_back(std::bit_cast<float>(bits));
    } else {
      values.push_back(static_cast<double>(bits & 255) -
                       (type == ElementType::int8 && (bits & 128) != 0 ? 256 : 0));
    }
    std::memcpy(&bytes[i * element_bytes], &bits, element_bytes);
  }
  const TypedMatrixView view{
      .data = bytes.data(), .type = type, .rows = rows, .cols = cols, .row_stride = cols};
  return {std::move(bytes), view, {values, cols, true}};
}

constexpr std::array kTestedTypes{ElementType::float16, ElementType::bfloat16, ElementType::int8,
                                  ElementType::uint8, ElementType::float32};

class CompactRows : public OnBackend {
 protected:
  // On the GPU backend, the rows are in device memory if `is_resident`.
  Rows make_rows(const TypedSample& sample, TypedMatrixView view, bool is_resident) {
    if (!on_gpu() || !is_resident) return Rows::from_typed_view(view);
    device_bytes_ = upload_bytes(sample.bytes.data(), sample.bytes.size());
    view.data = device_bytes_.get();
    return Rows::from_typed_view(view, 0);
  }

 private:
  std::shared_ptr<void> device_bytes_;
};

TEST_P(CompactRows, FitsEqualThoseOfFloat32) {
  Context baseline = cpu_context();
  int case_index = 0;
  for (const ElementType type : kTestedTypes) {
    for (const Index cols : {3, 20, 67}) {
      SCOPED_TRACE(testing::Message() << "type " << static_cast<int>(type) << ", " << cols << " columns");
      const TypedSample sample = make_typed_sample(type, on_gpu() ? 200 : 1500, cols);
      const std::vector<double> weights =
          ++case_index % 5 == 0 ? make_weights(sample.view.rows, 1) : std::vector<double>();
      const KMeansOptions options{.k = on_gpu() ? 5 : 70,
                                  .init = case_index % 4 == 1 ? KMeansInit::minibatch : KMeansInit::automatic,
                                  .restarts = 1,
                                  .max_iterations = on_gpu() ? 3 : 100,
                                  .cosine = case_index % 2 == 0,
                                  .weights = weights,
                                  .epochs = 2};
      expect_identical(kmeans(context(), make_rows(sample, sample.view, case_index % 7 > 1), options),
                       kmeans(baseline, sample.widened.view(), options));
    }
  }
}

TEST_P(CompactRows, StridedViewsEqualPackedOnes) {
  const TypedSample sample = make_typed_sample(ElementType::float16, 150, 40);
  TypedMatrixView view = sample.view;
  view.cols = 20;
  view.col_stride = 2;
  const MatrixView<double> same{sample.widened.row(0), 150, 20, 40, 2};
  const KMeansOptions options{.k = 4, .init = KMeansInit::random, .restarts = 1};
  Context baseline = cpu_context();
  expect_identical(kmeans(context(), make_rows(sample, view, true), options),
                   kmeans(baseline, same, options));
  EXPECT_EQ(to_host(context(), make_rows(sample, view, true)).at(149, 19), same(149, 19));
}

TEST_P(CompactRows, PredictionScoreAndDistancesMatchTheDefinitions) {
  for (const ElementType type : kTestedTypes) {
    const TypedSample sample = make_typed_sample(type, 150, 33);
    const Sample& data = sample.widened;
    const Rows rows = make_rows(sample, sample.view, true);
    const Model model{.k = 70, .cols = 33, .centers = data.first_distinct(70).values};
    const std::vector<Label> expected = find_nearest_centers(data, model.centers);
    EXPECT_EQ(predict(context(), model, rows).labels, expected);

    const std::vector<double> weights(data.rows, 3);
    const Matrix result =
        compute_center_distances(context(), rows, model.centers, false, ResultLocation::input);
    const Matrix distances = on_gpu() ? to_host(context(), Rows::on_device(result.view)) : result;
    const Matrix host_distances = compute_center_distances(context(), rows, model.centers);
    double wgss = 0;
    for (Index r = 0; r < data.rows; ++r) {
      wgss += 3 * squared_distance(data.row(r), &model.centers[expected[r] * 33], 33);
      for (Index j = 0; j < model.k; ++j) {
        const double distance = std::sqrt(squared_distance(data.row(r), &model.centers[j * 33], 33));
        ASSERT_NEAR(distances.at(r, j), distance, 1e-13 * distance);
        ASSERT_EQ(host_distances.at(r, j), distances.at(r, j));
      }
    }
    EXPECT_NEAR(compute_wgss(context(), rows, model.centers, false, weights), wgss, 1e-12 * wgss);
  }
}

TEST_P(CompactRows, InvalidValuesAreNamed) {
  TypedSample sample = make_typed_sample(ElementType::float16, 100, 20);
  const auto get_error_message = [&](bool cosine) {
    return error_of(
        [&] { kmeans(context(), make_rows(sample, sample.view, true), {.k = 2, .cosine = cosine}); });
  };
  std::fill_n(&sample.bytes[2 * 20 * 70], 40, 0);
  EXPECT_THAT(get_error_message(true), testing::HasSubstr("row 70: every value is zero"));
  sample.bytes[2 * (20 * 70 + 3) + 1] = 0x7c;
  EXPECT_THAT(get_error_message(false), testing::HasSubstr("row 70, column 3: the value is infinite"));
  sample.bytes[2 * (20 * 70 + 3)] = 1;
  EXPECT_THAT(get_error_message(false), testing::HasSubstr("row 70, column 3: the value is NaN"));
}

INSTANTIATE_TEST_SUITE_P(All, CompactRows, testing::ValuesIn(all_backends()), backend_name);

// Enough rows for the CPU's single pass, with the special value outside the sample that precedes it.
TEST(KMeansPrediction, ChecksEveryValue) {
  Context context = cpu_context();
  for (const Index cols : {3, 70}) {
    std::vector<double> values = make_sample(Kind::blobs, 2001, cols, true, 1).values;
    const Model model{.k = 40, .cols = cols, .centers = {values.begin(), values.begin() + 40 * cols}};
    for (const double last_value : {0.5, 1e30}) {
      values.back() = last_value;
      const Sample data(values, cols, true);
      EXPECT_EQ(predict(context, model, data.view()).labels, find_nearest_centers(data, model.centers));
    }
    values.back() = NAN;
    EXPECT_THAT(error_of([&] { predict(context, model, Sample(values, cols, true).view()); }),
                testing::HasSubstr("row 2000, column " + std::to_string(cols - 1) + ": the value is NaN"));
  }
}

TEST(CompactRowsMemory, AFitStaysWithinItsBudgetWithoutStreaming) {
  for (const ElementType type : {ElementType::float16, ElementType::uint8}) {
    const TypedSample sample = make_typed_sample(type, 30'000, 128);
    Context context({.device = {Device::Kind::cpu},
                     .threads = 2,
                     .memory_limit = std::ssize(sample.bytes) * 22 / 10 + 32 * sample.view.rows,
                     .on_notice = [](std::string_view text) { ADD_FAILURE() << text; }});
    const KMeansOptions options{.k = 64, .restarts = 1, .max_iterations = 2, .cosine = true};
    EXPECT_EQ(kmeans(context, Rows::from_typed_view(sample.view), options).iterations, 2);
  }
}

}  // namespace
}  // namespace botrys::test
