// Tied data gives one result on every backend and under any memory limit, and changing data gives an error.
#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "tests/support/backends.h"
#include "tests/support/files.h"
#include "tests/support/samples.h"

namespace botrys::test {
namespace {

using testing::HasSubstr;

// Integers from 1 to 5, as in a questionnaire.
Sample make_ratings(Index row_count, bool is_float32) {
  std::mt19937 generator(row_count);
  std::vector<double> values(row_count * 12);
  for (double& value : values) value = static_cast<double>(1 + generator() % 5);
  return {values, 12, is_float32};
}

std::vector<Index> get_merged_nodes(Context& context, const Sample& data, const char* metric,
                                    Linkage linkage) {
  std::vector<Index> nodes;
  for (const Merge& merge : hclust(context, {data.view(), Metric::parse(metric)}, {linkage}).tree.merges)
    nodes.insert(nodes.end(), {merge.left, merge.right});
  return nodes;
}

class TiedData : public OnBackend {};

TEST_P(TiedData, TheTreeDoesNotDependOnTheBackend) {
  Context reference = cpu_context();
  for (const bool is_float32 : {false, true}) {
    const Sample data = make_ratings(260, is_float32);
    for (const Linkage linkage : {Linkage::single, Linkage::complete, Linkage::average, Linkage::weighted,
                                  Linkage::ward, Linkage::centroid, Linkage::median}) {
      for (const char* metric : {"gower", "euclidean"})
        EXPECT_TRUE(get_merged_nodes(context(), data, metric, linkage) ==
                    get_merged_nodes(reference, data, metric, linkage))
            << linkage_name(linkage) << ", " << metric << ", " << is_float32;
    }
  }
}

TEST_P(TiedData, TheMedoidsDoNotDependOnTheBackend) {
  Context reference = cpu_context();
  for (const bool is_float32 : {false, true}) {
    const Sample data = make_ratings(400, is_float32);
    for (const char* metric : {"gower", "euclidean", "manhattan"}) {
      const PairData pairs{data.view(), Metric::parse(metric)};
      EXPECT_EQ(pam(context(), pairs, {.k = 6, .restarts = 1}).medoids,
                pam(reference, pairs, {.k = 6, .restarts = 1}).medoids)
          << metric << ", " << is_float32;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, TiedData, testing::ValuesIn(all_backends()), backend_name);

TEST(TiedDataMemory, TheResultDoesNotDependOnTheLimit) {
  Context unlimited = cpu_context();
  Context limited({.device = Device::parse("cpu"), .threads = 2, .memory_limit = 12 << 20});
  for (const bool is_float32 : {false, true}) {
    const Sample data = make_ratings(2500, is_float32);
    for (const Linkage linkage : {Linkage::complete, Linkage::average, Linkage::weighted})
      EXPECT_TRUE(get_merged_nodes(limited, data, "gower", linkage) ==
                  get_merged_nodes(unlimited, data, "gower", linkage))
          << linkage_name(linkage);
    const PairData pairs{data.view(), Metric::parse("gower")};
    EXPECT_EQ(pam(limited, pairs, {.k = 8, .restarts = 2}).medoids,
              pam(unlimited, pairs, {.k = 8, .restarts = 2}).medoids);
  }
}

// The progress callback changes the input, so that the change falls within the call.
TEST(ChangingInput, AnArrayThatChangesGivesAnError) {
  for (const double factor : {1e6, static_cast<double>(NAN)}) {
    for (const std::string_view method : {"kmeans", "gmm", "pam", "hclust"}) {
      Sample data = make_sample(Kind::uniform, 6000, 8, false, 1);
      bool has_changed = false;
      Context context({.device = Device::parse("cpu"), .threads = 2, .on_progress = [&](const Progress&) {
                         if (!std::exchange(has_changed, true)) {
                           for (double& value : data.values) value *= factor;
                         }
                         return true;
                       }});
      const auto run_method = [&] {
        if (method == "kmeans") kmeans(context, data.view(), {.k = 20});
        if (method == "gmm") gmm(context, data.view(), {.first_k = 3, .last_k = 3});
        if (method == "pam") pam(context, {data.view()}, {.k = 5});
        if (method == "hclust") hclust(context, {data.view()}, {Linkage::average});
      };
      EXPECT_THAT(error_of(run_method), HasSubstr("changed during the call")) << method << ", " << factor;
    }
  }
}

TEST(ChangingInput, AFileThatChangesGivesAnError) {
  const Scratch directory;
  Context context = cpu_context();
  const std::string npy_path = directory.write(
      "x.npy",
      npy_bytes("<f8", "(50000, 2)", raw_bytes(make_sample(Kind::uniform, 50'000, 2, false, 1).values)));
  const auto array = Table::open(context, npy_path);
  std::filesystem::resize_file(npy_path, 1000);
  EXPECT_THAT(error_of([&] { kmeans(context, select(context, array, {}).as_rows(), {.k = 2}); }),
              HasSubstr("x.npy changed"));

  Context text_context = cpu_context();
  const std::string csv_path = directory.write("x.csv", "a,b\n1,2\n3,4\n");
  std::filesystem::last_write_time(csv_path,
                                   std::filesystem::last_write_time(csv_path) - std::chrono::hours(1));
  const auto text = Table::open(text_context, csv_path);
  std::fstream(csv_path) << "a,b\n9";
  EXPECT_THAT(error_of([&] { text_context.verify_inputs(); }), HasSubstr("x.csv changed"));
}

}  // namespace
}  // namespace botrys::test
