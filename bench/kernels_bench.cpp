// Times each kernel through the engine interface, on every usable device. One table of shapes serves them
// all. With BOTRYS_BENCH_ROWS set, no shape has more rows than that.
#include <benchmark/benchmark.h>
#include <botrys/botrys.h>
#include <botrys/c_api.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "host/kmeans/starts.h"
#include "tests/support/samples.h"

namespace botrys {
namespace {

struct Shape {
  Index rows, cols, k;
};

constexpr std::array<Shape, 6> kShapes{{
    {1'000'000, 5, 10},
    {1'000'000, 5, 256},
    {1'000'000, 32, 256},
    {1'000'000, 64, 64},
    {200'000, 128, 1024},
    {60'000, 784, 256},
}};
constexpr Index kSteps = 20;

// Uniform data, in which bounds prune least, resident on a device.
struct Workload {
  Workload(Device device, Shape shape)
      : context({.device = device}),
        data(generate(context, {.rows = shape.rows, .cols = shape.cols})),
        prepared({context.runtime(), data.view}, {{}, shape.k}),
        problem(prepared.part(prepared.rows().pieces()[0])),
        engine(context.runtime()
                   .backend_for({"", {}, 0, [](const kernels::Backend&) { return 0; }})
                   .make_kmeans_engine(problem)),
        start(shape.k * shape.cols) {
    for (Index i = 0; i < std::ssize(start); ++i) start[i] = data.at(i / shape.cols, i % shape.cols);
  }

  Context context;
  Matrix data;
  PreparedProblem prepared;
  kernels::KMeansProblem problem;
  std::unique_ptr<kernels::KMeansEngine> engine;
  std::vector<double> start;
};

void seeding(benchmark::State& state, Device device, Shape shape) {
  const Workload work(device, shape);
  const std::array requests{kernels::SeedRequest{shape.k, 0, kernels::RandomStream()}};
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(work.engine->seed(requests, [](Index) {}));
  state.SetBytesProcessed(state.iterations() * shape.k * shape.rows * shape.cols * 4);
}

// Every row is assigned and summed, with no bounds to go by.
void first_step(benchmark::State& state, Device device, Shape shape) {
  const Workload work(device, shape);
  work.engine->start(work.start);
  for ([[maybe_unused]] auto _ : state) {
    work.engine->start(work.start);
    benchmark::DoNotOptimize(work.engine->advance(1, 0));
  }
}

void later_steps(benchmark::State& state, Device device, Shape shape) {
  const Workload work(device, shape);
  for ([[maybe_unused]] auto _ : state) {
    state.PauseTiming();
    work.engine->start(work.start);
    work.engine->advance(1, 0);
    state.ResumeTiming();
    for (Index done = 0; done < kSteps;) done += work.engine->advance(kSteps - done, -1).steps;
  }
  state.counters["step"] = {kSteps,
                            benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

// From host memory to host memory.
void fit_100_steps(benchmark::State& state, Device device, Shape shape) {
  Context context({.device = device});
  const Matrix data = generate(context, {.rows = shape.rows, .cols = shape.cols});
  const KMeansOptions options{
      .k = shape.k, .init = KMeansInit::random, .restarts = 1, .max_iterations = 100, .tolerance = 0};
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(kmeans(context, data.view, options));
}

// The share of rows that the filter leaves to double precision, on data that is hard for it.
void rechecks(benchmark::State& state, Device device, Shape shape, test::Kind kind) {
  Context context({.device = device});
  std::vector<double> values = test::make_sample(kind, shape.rows, shape.cols, true, 1).values;
  for (double& value : values) value *= kind == test::Kind::tiny ? 1e-10 : 1;  // Denormal.
  const test::Sample data(values, shape.cols, true),
      start = data.first_distinct(kind == test::Kind::near_tie ? 2 : shape.k);
  const KMeansOptions options{
      .k = start.rows, .start = start.view(), .max_iterations = kind == test::Kind::near_tie ? 0 : kSteps};
  for ([[maybe_unused]] auto _ : state)
    state.counters["percent"] = 100 * kmeans(context, data.view(), options).rechecked;
}

// A default fit of 20 steps at most, through the C++ or the C API.
void through_api(benchmark::State& state, Device device, Shape shape, bool in_c) {
  Context context({.device = device});
  const Matrix data = generate(context, {.rows = shape.rows, .cols = shape.cols});
  botrys_context_options where{};
  where.device = device.kind == Device::Kind::cpu ? "cpu" : "cuda";
  botrys_context* handle = nullptr;
  if (botrys_context_create(&where, &handle) != BOTRYS_OK) return state.SkipWithError(botrys_last_error());
  const botrys_matrix view =
      botrys_floats(std::get<MatrixView<float>>(data.view).data, shape.rows, shape.cols);
  botrys_options options = botrys_default_options(shape.k);
  options.max_iterations = kSteps;
  std::vector<int32_t> labels(shape.rows);
  botrys_result result{};
  result.labels = labels.data();
  for ([[maybe_unused]] auto _ : state) {
    if (in_c)
      benchmark::DoNotOptimize(botrys_kmeans(handle, &view, &options, &result));
    else
      benchmark::DoNotOptimize(kmeans(context, data.view, {.k = shape.k, .max_iterations = kSteps}));
  }
  botrys_context_destroy(handle);
}

void all_pairs(benchmark::State& state, Device device, Shape shape, Metric metric) {
  Context context({.device = device});
  const Matrix data = generate(context, {.rows = shape.rows, .cols = shape.cols});
  for ([[maybe_unused]] auto _ : state) {
    for (DistanceStream stream(context, {data.view, metric}); stream.next();) benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * shape.rows * shape.rows);
}

void silhouette_widths(benchmark::State& state, Device device, Shape shape, Metric metric) {
  Context context({.device = device});
  const Matrix data = generate(context, {.rows = shape.rows, .cols = shape.cols});
  std::vector<Label> labels(shape.rows);
  for (Index r = 0; r < shape.rows; ++r) labels[r] = static_cast<Label>(r % shape.k);
  for ([[maybe_unused]] auto _ : state)
    benchmark::DoNotOptimize(silhouette(context, {data.view, metric}, labels));
  state.SetItemsProcessed(state.iterations() * shape.rows * shape.rows);
}

void medoids(benchmark::State& state, Device device, Shape shape, Metric metric) {
  Context context({.device = device});
  const Matrix data = generate(context, {.rows = shape.rows, .cols = shape.cols});
  for ([[maybe_unused]] auto _ : state)
    benchmark::DoNotOptimize(pam(context, {data.view, metric}, {shape.k}));
}

void tree(benchmark::State& state, Device device, Shape shape, Linkage linkage) {
  Context context({.device = device});
  const Matrix data = generate(context, {.rows = shape.rows, .cols = shape.cols});
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(hclust(context, {data.view}, {linkage}));
}

void em_steps(benchmark::State& state, Device device, Shape shape, Family family) {
  Context context({.device = device});
  const Matrix data = generate(context, {.rows = shape.rows, .cols = shape.cols});
  std::vector<Label> labels(shape.rows);
  for (Index r = 0; r < shape.rows; ++r) labels[r] = static_cast<Label>(r % shape.k);
  const GmmOptions options{.families = {family}, .start = labels, .max_iterations = kSteps, .tolerance = 0};
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(gmm(context, data.view, options));
  state.SetItemsProcessed(state.iterations() * kSteps);
}

void read_text(benchmark::State& state, Index rows) {
  Context context;
  const std::string path =
      std::filesystem::temp_directory_path() / fmt::format("botrys-bench-{}.csv", getpid());
  generate_file(context, {.rows = rows}, path);
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(select(context, Table::open(context, path)));
  state.SetBytesProcessed(state.iterations() * static_cast<Index>(std::filesystem::file_size(path)));
  std::filesystem::remove(path);
}

template <class... Arguments>
void add(const std::string& name, Arguments... arguments) {
  benchmark::RegisterBenchmark(name.c_str(), arguments...)->Unit(benchmark::kMillisecond)->UseRealTime();
}

void add_rechecks(const std::string& device, Index rows) {
  constexpr std::array<std::string_view, test::kKinds> kNames{"uniform", "blobs", "lattice",  "offset",
                                                              "tight",   "wild",  "denormal", "near_tie"};
  for (int kind = 0; kind < test::kKinds; ++kind) {
    for (const Shape shape : {Shape{rows, 5, 10}, {rows, 128, 64}}) {
      add(fmt::format("rechecks/{}/{}/{}x{}", device, kNames[kind], rows, shape.cols), rechecks,
          Device::parse(device), shape, static_cast<test::Kind>(kind));
    }
  }
}

void add_all(Index most_rows) {
  for (const DeviceInfo& info : list_devices(Context())) {
    if (!info.problem.empty() || (info.name != "cpu" && info.name != "cuda:0")) continue;
    const Device device = Device::parse(info.name);
    add_rechecks(info.name, std::min<Index>(20'000, most_rows));
    for (Shape shape : kShapes) {
      shape.rows = std::min(shape.rows, most_rows);
      shape.k = std::min(shape.k, shape.rows / 16);
      const std::string name = fmt::format("{}/{}x{}/k{}", info.name, shape.rows, shape.cols, shape.k);
      add("seeding/" + name, seeding, device, shape);
      add("first_step/" + name, first_step, device, shape);
      add("later_steps/" + name, later_steps, device, shape);
      if (shape.cols == 5) add("fit_100_steps/" + name, fit_100_steps, device, shape);
      if (shape.k <= 64) add("through_cpp/" + name, through_api, device, shape, false);
      if (shape.k <= 64) add("through_c/" + name, through_api, device, shape, true);
    }
    for (const auto& [metric, cols] :
         {std::pair("euclidean", 5), {"euclidean", 32}, {"manhattan", 32}, {"gower", 5}}) {
      const Shape shape{std::min<Index>(20'000, most_rows), cols, 10};
      const std::string name = fmt::format("{}/{}/{}x{}", info.name, metric, shape.rows, shape.cols);
      add("all_pairs/" + name, all_pairs, device, shape, Metric::parse(metric));
      add("silhouette/" + name, silhouette_widths, device, shape, Metric::parse(metric));
      add("pam/" + name, medoids, device, shape, Metric::parse(metric));
    }
    for (const char* family : {"VII", "VVI", "EEE", "VVV"}) {
      const Shape shape{std::min<Index>(200'000, most_rows), 32, 4};
      add(fmt::format("em/{}/{}/{}x32/k4", info.name, family, shape.rows), em_steps, device, shape,
          Family::parse(family));
    }
    for (const char* linkage : {"single", "ward", "complete", "centroid", "two-stage"}) {
      const Shape shape{std::min<Index>(20'000, most_rows), 32, 1};
      add(fmt::format("hclust/{}/{}/{}x32", info.name, linkage, shape.rows), tree, device, shape,
          parse_linkage(linkage));
    }
  }
  add("read_text/cpu", read_text, std::min<Index>(1'000'000, most_rows));
}

}  // namespace
}  // namespace botrys

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const char* rows = std::getenv("BOTRYS_BENCH_ROWS");  // NOLINT(concurrency-mt-unsafe)
  botrys::add_all(rows != nullptr ? std::stoll(rows) : INT64_MAX);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
