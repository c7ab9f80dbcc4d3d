#include <gmock/gmock.h>

#include <random>

#include "tests/support/backends.h"
#include "tests/support/reading.h"

namespace botrys::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

template <class T>
void expect_type(const std::string& type, const std::vector<T>& items, bool single) {
  SCOPED_TRACE(type);
  const Reading reading(npy_bytes("<" + type, "(2, 2)", raw_bytes(items)));
  EXPECT_THAT(reading.values(), ElementsAre(0, 1, 2, 100));
  EXPECT_EQ(std::holds_alternative<MatrixView<float>>(reading.data.values.view), single);
  std::string swapped = raw_bytes(items);
  for (auto item = swapped.begin(); item != swapped.end(); item += sizeof(T))
    std::reverse(item, item + sizeof(T));
  EXPECT_THAT(Reading(npy_bytes(">" + type, "(2, 2)", swapped, true)).values(), ElementsAre(0, 2, 1, 100));
}

TEST(NpyInput, EveryRealTypeIsReadInEitherOrder) {
  expect_type<std::uint16_t>("f2", {0, 0x3c00, 0x4000, 0x5640}, true);
  expect_type<float>("f4", {0, 1, 2, 100}, true);
  expect_type<double>("f8", {0, 1, 2, 100}, false);
  expect_type<long double>("f16", {0, 1, 2, 100}, false);
  expect_type<std::int8_t>("i1", {0, 1, 2, 100}, true);
  expect_type<std::uint16_t>("u2", {0, 1, 2, 100}, true);
  expect_type<std::int32_t>("i4", {0, 1, 2, 100}, false);
  expect_type<std::uint64_t>("u8", {0, 1, 2, 100}, false);
  EXPECT_THAT(Reading(npy_bytes("|i1", "(2,)", "\xff\x01")).values(), ElementsAre(-1, 1));
  EXPECT_THAT(Reading(npy_bytes("|u1", "(2,)", "\xff\x01")).values(), ElementsAre(255, 1));
  EXPECT_THAT(Reading(npy_bytes("|b1", "(2,)", std::string("\0\1", 2))).values(), ElementsAre(0, 1));
}

TEST(NpyInput, AMatchingArrayIsMappedNotCopied) {
  Reading reading(npy_bytes("<f4", "(2, 2)", raw_bytes<float>({1, 2, 3, 4})));
  const Matrix again =
      reading.data.table->numbers(reading.context, std::vector<Index>{0, 1}, Precision::automatic);
  EXPECT_EQ(std::get<MatrixView<float>>(again.view).data,
            std::get<MatrixView<float>>(reading.data.values.view).data);
}

TEST(NpyInput, ColumnsAndPrecisionCanBeChosen) {
  const Reading reading(npy_bytes("<f4", "(2, 2)", raw_bytes<float>({1, 2, 3, 4})), {},
                        {.columns = {"x1", "x0"}, .precision = Precision::float64});
  EXPECT_THAT(reading.values(), ElementsAre(2, 1, 4, 3));
  EXPECT_TRUE(std::holds_alternative<MatrixView<double>>(reading.data.values.view));
}

TEST(NpyInput, FaultsAreNamed) {
  const auto refusal = [](const std::string& bytes) {
    return error_of([&] { Reading(bytes, {}, {}, "in.npy"); });
  };
  const std::string data = raw_bytes<float>({1, 2, NAN, 4});
  EXPECT_THAT(refusal(npy_bytes("<f4", "(2, 2)", data)),
              HasSubstr("row 1, column 'x0': the value is missing (NaN)"));
  EXPECT_THAT(Reading(npy_bytes("<f4", "(2, 2)", data), {}, {.missing = Missing::drop}).values(),
              ElementsAre(1, 2));
  EXPECT_THAT(refusal(npy_bytes("<f4", "(3, 2)", data)),
              HasSubstr("truncated: 3 x 2 values take 24 bytes, and it holds 16"));
  EXPECT_THAT(refusal(npy_bytes("<f4", "(4611686018427387905, 4)", data)), HasSubstr("truncated"));
  EXPECT_THAT(refusal(npy_bytes("<f4", "(1, 2)", data)), HasSubstr("data after its array"));
  EXPECT_THAT(refusal(npy_bytes("<f4", "(1, 2, 2)", data)), HasSubstr("3 dimensions"));
  EXPECT_THAT(refusal(npy_bytes("<c8", "(2,)", data)), HasSubstr("'<c8' is not a type of real numbers"));
  EXPECT_THAT(refusal(npy_bytes("<f4", "(0, 2)", "")), HasSubstr("0 rows"));
  EXPECT_THAT(refusal(npy_bytes("<f4", "(2, 2)", data).substr(0, 40)),
              HasSubstr("truncated within its header"));
  EXPECT_THAT(refusal("1,2\n"), HasSubstr("does not begin as a .npy file does"));
}

TEST(NpyInput, NaNInAStreamedArrayGetsTheSameAdvice) {
  std::vector<float> values(400'000, 1);
  values[300'001] = NAN;
  const Scratch folder;
  const std::string path = folder.write("in.npy", npy_bytes("<f4", "(10000, 40)", raw_bytes(values)));
  Context roomy = cpu_context(),
          tight({.device = {Device::Kind::cpu}, .threads = 1, .memory_limit = 4'000'000});
  const Dataset data = load(tight, path, {}, {.lazy = true});
  ASSERT_TRUE(data.reader);
  try {
    kmeans(tight, data.as_rows(), {.k = 1});
    FAIL();
  } catch (const CellError& error) {
    EXPECT_EQ(data.explain(error), error_of([&] { load(roomy, path); }));
  }
}

TEST(NpyInput, DamagedHeadersGiveATableOrAnError) {
  const std::string clean = npy_bytes("<f4", "(2, 2)", raw_bytes<float>({1, 2, 3, 4}));
  std::mt19937 random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    std::string bytes = clean;
    bytes[6 + random() % 70] = static_cast<char>(trial % 2 == 0 ? random() : '0' + random() % 10);
    try {
      EXPECT_EQ(Reading(bytes).values().size(), 4);
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), HasSubstr("in.csv"));
    }
  }
}

}  // namespace
}  // namespace botrys::test
