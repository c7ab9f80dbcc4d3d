// Rows that stream or come from a reader, and checkpoints. Each must give the result of a plain fit.
#include <gmock/gmock.h>

#include <chrono>
#include <thread>

#include "tests/support/backends.h"
#include "tests/support/files.h"
#include "tests/support/samples.h"

namespace botrys::test {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

class Streams : public OnBackend {
 protected:
  // So little memory that the rows cannot stay.
  Context small_context(Index bytes, int threads = 2) {
    return Context({.device = Device::parse(on_gpu() ? "cuda" : "cpu"),
                    .threads = threads,
                    .memory_limit = bytes,
                    .on_notice = [this](std::string_view text) { notices += text; }});
  }

  static Rows reader_of(const Sample& data) {
    return {data.rows, data.cols, data.view().index() == 0 ? Precision::float32 : Precision::float64,
            [&data](Index first, Index count) {
              return Matrix{std::visit(
                                [&](auto view) -> AnyMatrixView {
                                  return row_major(&view(first, 0), count, view.cols);
                                },
                                data.view()),
                            nullptr};
            }};
  }

  std::string notices;
};

void expect_same(const KMeansResult& a, const KMeansResult& b) {
  EXPECT_EQ(a.labels, b.labels);
  EXPECT_EQ(a.centers, b.centers);
  EXPECT_EQ(a.wgss, b.wgss);
  EXPECT_EQ(a.iterations, b.iterations);
}

TEST_P(Streams, KMeansGivesTheSameBits) {
  for (int kind = 0; kind < kKinds; kind += on_gpu() ? 3 : 1) {
    SCOPED_TRACE(kind);
    const Sample data =
        make_sample(static_cast<Kind>(kind), 3001, kind % 6 == 0 ? 14 : 20, kind % 2 == 1, kind);
    const std::vector<double> weights = kind % 4 == 2 ? make_weights(data.rows, 1) : std::vector<double>();
    const KMeansOptions options{
        .k = 5, .restarts = 1, .max_iterations = 4, .cosine = kind == 1, .weights = weights};
    Context small = small_context(weights.empty() ? 230'000 : 280'000), plain = cpu_context();
    notices.clear();
    expect_same(kmeans(small, reader_of(data), options), kmeans(plain, data.view(), options));
    EXPECT_THAT(notices, HasSubstr("the rows stream"));
  }
}

TEST_P(Streams, AnEmptyClusterIsRepairedAlike) {
  const Sample data = make_sample(Kind::blobs, 2000, 12, false, 2), start(std::vector<double>(36, 1e3), 12);
  const KMeansOptions options{.k = 3, .start = start.view(), .max_iterations = 3};
  Context small = small_context(150'000);
  expect_same(kmeans(small, reader_of(data), options), kmeans(context(), data.view(), options));
}

TEST_P(Streams, MixturesAndFuzzyClustersAgreeToRoundingInTinyBlocks) {
  const Sample data = make_sample(Kind::blobs, 4100, 16, false, 3);
  std::vector<Label> start(data.rows);
  for (Index r = 0; r < data.rows; ++r) start[r] = data.row(r)[0] > data.row(0)[0] ? 1 : 0;
  Context small = small_context(600'000);
  const GmmOptions options{
      .families = {Family::parse("VVI")}, .start = start, .max_iterations = 2, .tolerance = 0};
  const GmmResult streamed = gmm(small, reader_of(data), options),
                  whole = gmm(context(), data.view(), options);
  EXPECT_THAT(std::exchange(notices, {}), HasSubstr("the rows stream"));
  EXPECT_EQ(streamed.labels, whole.labels);
  EXPECT_THAT(streamed.log_densities, Pointwise(DoubleNear(1e-9), whole.log_densities));

  const FuzzyOptions soft{.search = {.k = 2, .restarts = 1, .max_iterations = 2}, .memberships = true};
  EXPECT_THAT(fuzzy(small, reader_of(data), soft).memberships,
              Pointwise(DoubleNear(1e-10), fuzzy(context(), data.view(), soft).memberships));
  EXPECT_THAT(notices, HasSubstr("the rows stream"));
}

TEST_P(Streams, AStridedViewIsPackedBlockByBlock) {
  const Sample data = make_sample(Kind::blobs, 4100, 17, false, 3);
  const MatrixView<double> strided{data.row(0), data.rows, 16, 17, 1};
  std::vector<Label> start(data.rows);
  for (Index r = 0; r < data.rows; ++r) start[r] = static_cast<Label>(r % 2);
  Context small = small_context(1'050'000), roomier = small_context(1'250'000);
  const KMeansOptions hard{.k = 2, .restarts = 1, .max_iterations = 2};
  expect_same(kmeans(small, {strided}, hard), kmeans(context(), {strided}, hard));
  EXPECT_THAT(std::exchange(notices, {}), HasSubstr("the rows stream"));
  const GmmOptions mixture{.families = {Family::parse("VVI")}, .start = start, .max_iterations = 2};
  EXPECT_THAT(gmm(small, {strided}, mixture).log_densities,
              Pointwise(DoubleNear(1e-9), gmm(context(), {strided}, mixture).log_densities));
  EXPECT_THAT(std::exchange(notices, {}), HasSubstr("the rows stream"));
  EXPECT_THAT(fuzzy(roomier, {strided}, {hard}).centers,
              Pointwise(DoubleNear(1e-9), fuzzy(context(), {strided}, {hard}).centers));
  EXPECT_THAT(notices, HasSubstr("the rows stream"));

  // Overlapping clusters need the packed copy.
  EXPECT_THAT(error_of<MemoryError>([&] { overlap(small, strided, {hard}); }),
              HasSubstr("overlapping clusters on 4100 x 16"));
  Context enough = small_context(2'090'000);
  EXPECT_EQ(overlap(enough, strided, {hard}).shared, overlap(context(), strided, {hard}).shared);
}

TEST_P(Streams, ABadValueIsNamedByItsRow) {
  std::vector<double> values = make_sample(Kind::uniform, 3000, 12, false, 4).values;
  values[2900 * 12 + 5] = INFINITY;
  const Sample data(values, 12);
  Context small = small_context(150'000);
  EXPECT_THAT(error_of([&] { kmeans(small, reader_of(data), {.k = 2}); }), HasSubstr("row 2900, column 5"));
}

INSTANTIATE_TEST_SUITE_P(, Streams, testing::ValuesIn(all_backends()), backend_name);

class CpuStreams : public Streams {};

// In memory these rows are two waves of the engine's runs. The blocks are of 1 or 4 runs, and the last is
// short.
TEST_P(CpuStreams, MixturesAndFuzzyClustersGiveTheSameBits) {
  const Sample data = make_sample(Kind::blobs, 275'000, 7, true, 3), centres = data.first_distinct(2);
  std::vector<Label> start(data.rows);
  for (Index r = 0; r < data.rows; ++r) start[r] = data.row(r)[0] > data.row(0)[0] ? 1 : 0;
  const GmmOptions options{.families = {Family::parse("VVI"), Family::parse("EEE")},
                           .start = start,
                           .max_iterations = 2,
                           .scores = false};
  const FuzzyOptions soft{{.k = 2, .start = centres.view(), .max_iterations = 2}};
  const GmmResult whole = gmm(context(), data.view(), options);
  const std::vector<double> moved = fuzzy(context(), data.view(), soft).centers;
  for (const auto& [limit, threads] : {std::pair(4'150'000, 1), {11'000'000, 3}}) {
    Context small = small_context(limit, threads);
    const GmmResult streamed = gmm(small, reader_of(data), options);
    EXPECT_THAT(std::exchange(notices, {}), HasSubstr("the rows stream"));
    EXPECT_EQ(std::tie(streamed.loglik, streamed.mixture.means, streamed.mixture.covariances),
              std::tie(whole.loglik, whole.mixture.means, whole.mixture.covariances));
    EXPECT_EQ(fuzzy(small, reader_of(data), soft).centers, moved);
    EXPECT_THAT(std::exchange(notices, {}), HasSubstr("the rows stream"));
  }
}

TEST_P(CpuStreams, StartsAndScratchAreBudgeted) {
  // Two copies of all rows for the starts.
  const Sample data = make_sample(Kind::blobs, 8000, 16, false, 1);
  const GmmOptions one{.last_k = 1, .families = {Family::parse("VVI")}};
  Context small = small_context(1'500'000);
  EXPECT_THAT(error_of<MemoryError>([&] { gmm(small, reader_of(data), one); }),
              HasSubstr("mixtures of 8000 x 16"));

  // 2 kB for each component and thread.
  Context many = small_context(8'000'000, 16), few = small_context(8'000'000, 1);
  const Sample centres = data.first_distinct(1000);
  const FuzzyOptions soft{{.k = 1000, .start = centres.view(), .max_iterations = 0}};
  EXPECT_NO_THROW(fuzzy(few, data.view(), soft));
  EXPECT_THROW(fuzzy(many, data.view(), soft), MemoryError);
}

INSTANTIATE_TEST_SUITE_P(, CpuStreams, testing::Values(cpu_backends().front()), backend_name);

TEST(Budgets, StartsOnAllRowsAreLeftOutIfTheyDoNotFit) {
  std::vector<double> values = make_sample(Kind::uniform, 200'000, 4, false, 1).values;
  for (std::size_t i = 0; i < values.size(); i += 4) values[i + 3] = values[i] + values[i + 1];
  std::string notices;
  Context context({.device = {Device::Kind::cpu},
                   .threads = 2,
                   .memory_limit = 14'000'000,
                   .on_notice = [&](std::string_view text) { notices += text; }});
  EXPECT_THAT(
      error_of([&] { gmm(context, Sample(values, 4).view(), {.last_k = 1, .families = {Family()}}); }),
      HasSubstr("column 3: it follows"));
  EXPECT_THAT(notices, HasSubstr("for starts on all rows"));
}

// It is cancelled at its first progress, then at its third, and so on, and the file loses its last bytes each
// time.
template <class Fit>
auto finish_by_fits_and_starts(const std::string& path, const Fit& fit, std::string& notices) {
  for (Index allowed = 1;; allowed *= 3) {
    Index calls = 0;
    Context context({.device = {Device::Kind::cpu},
                     .threads = 2,
                     .on_notice = [&](std::string_view text) { notices += text; },
                     .on_progress = [&](const Progress&) { return ++calls < allowed; }});
    try {
      return fit(context, path);
    } catch (const Cancelled&) {
      if (const auto size = std::filesystem::file_size(path); size > 200)
        std::filesystem::resize_file(path, size - 5);
    }
  }
}

TEST(Checkpoints, AResumedFitIsTheUnbrokenOne) {
  const Scratch folder;
  const Sample data = make_sample(Kind::uniform, 6000, 3, false, 5);
  Context plain = cpu_context();
  const auto expect_resumed = [&](const std::string& name, const auto& fit) {
    std::string notices;
    EXPECT_EQ(finish_by_fits_and_starts(folder.path(name), fit, notices), fit(plain, "")) << name;
    EXPECT_EQ(finish_by_fits_and_starts(folder.path(name), fit, notices), fit(plain, "")) << name;
    EXPECT_THAT(notices, HasSubstr("resuming from")) << name;
  };
  expect_resumed("kmeans", [&](Context& context, const std::string& path) {
    const KMeansResult fit =
        kmeans_sweep(context, data.view(), {.k = 4, .restarts = 3, .tolerance = 0, .checkpoint = path}, 7)
            .suggested;
    return std::tuple(fit.labels, fit.centers, fit.wgss, fit.iterations);
  });
  expect_resumed("gmm", [&](Context& context, const std::string& path) {
    const GmmResult fit =
        gmm(context, data.view(),
            {.last_k = 3, .families = {Family()}, .max_iterations = 10, .checkpoint = path});
    return std::tuple(fit.labels, fit.mixture.covariances, fit.loglik, fit.iterations);
  });
  expect_resumed("fuzzy", [&](Context& context, const std::string& path) {
    return fuzzy(context, data.view(), {{.k = 3, .max_iterations = 20, .checkpoint = path}}).centers;
  });
  expect_resumed("pam", [&](Context& context, const std::string& path) {
    return pam(context, {data.view()}, {.k = 4, .checkpoint = path}).medoids;
  });
}

// The bound holds however fast the machine is.
TEST(Checkpoints, LargeCentresGrowTheFileByAtMost8MegabytesASecond) {
  const Scratch folder;
  const Sample data = make_sample(Kind::uniform, 120, 3000, false, 5);
  Context context = cpu_context();
  KMeansOptions options{.k = 100, .init = KMeansInit::random, .restarts = 4};
  const KMeansResult plain = kmeans(context, data.view(), options);
  options.checkpoint = folder.path("c");
  const auto before = std::chrono::steady_clock::now();
  expect_same(kmeans(context, data.view(), options), plain);
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - before;
  EXPECT_LT(static_cast<double>(std::filesystem::file_size(options.checkpoint)),
            10'000 + 8e6 * seconds.count());
  expect_same(kmeans(context, data.view(), options), plain);
}

TEST(Checkpoints, AnyOtherFileIsRefusedAndKept) {
  const Scratch folder;
  const Sample data({0, 1, 5, 6}, 1), other({0, 1, 6, 5}, 1);
  Context context = cpu_context();
  const std::string path = folder.path("c"), notes = folder.write("notes", "mine");
  kmeans(context, data.view(), {.k = 2, .checkpoint = path});
  const std::string before = folder.read("c");
  EXPECT_THAT(error_of([&] { kmeans(context, other.view(), {.k = 2, .checkpoint = path}); }),
              HasSubstr("of other data"));
  EXPECT_THAT(error_of([&] { kmeans(context, data.view(), {.k = 2, .seed = 1, .checkpoint = path}); }),
              HasSubstr("of other options"));
  EXPECT_THAT(error_of([&] { fuzzy(context, data.view(), {{.k = 2, .checkpoint = path}}); }),
              HasSubstr("of other options"));
  EXPECT_THAT(error_of([&] { kmeans(context, data.view(), {.k = 2, .checkpoint = notes}); }),
              HasSubstr("is not a checkpoint"));
  EXPECT_EQ(folder.read("c") + folder.read("notes"), before + "mine");
}

TEST(Contexts, SeparateOnesWorkAtOnce) {
  const Sample data = make_sample(Kind::blobs, 20'000, 6, true, 6);
  std::vector<std::pair<double, double>> found(4);
  std::vector<std::jthread> threads;
  threads.reserve(found.size());
  for (auto& own : found) {
    threads.emplace_back([&] {
      Context context = cpu_context();
      own = {kmeans(context, data.view(), {.k = 7}).wgss,
             gmm(context, data.view(), {.last_k = 2, .families = {Family()}}).loglik};
    });
  }
  threads.clear();
  EXPECT_THAT(found, testing::Each(found[0]));
}

}  // namespace
}  // namespace botrys::test
