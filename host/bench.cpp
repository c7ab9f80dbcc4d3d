#include <botrys/botrys.h>

#include <array>

#include "host/kmeans/starts.h"
#include "host/shuffle.h"
#include "host/stopwatch.h"

namespace botrys {
namespace {

enum Peak : std::uint8_t { kMemory, kFloat, kFilter };

struct Shape {
  Index rows, cols, k;

  double cells() const { return static_cast<double>(rows * cols); }
  double terms() const { return cells() * static_cast<double>(k); }
};

// What the plain method would have to read or write, and to compute.
struct Need {
  double bytes, operations;
  Peak arithmetic = kFloat;
};

class Bench {
 public:
  Bench(Context& context, const BenchOptions& options)
      : context_(context),
        options_(options),
        backend_(context.runtime().backend_regardless({1e9}, -1)),
        on_gpu_(backend_.name() != "cpu") {}

  BenchResult run() {
    const Runtime::Stage stage(context_.runtime(), "bench",
                               [&] { return static_cast<double>(result_.kernels.size()) / 9; });
    result_.device = backend_.name();
    measure_peaks();
    for (const Shape shape :
         {Shape{4'000'000, 5, 10}, {500'000, 32, 256}, {50'000, 128, 1024}, {20'000, 784, 256}})
      lloyd_step(sized(shape));
    seeding(sized({500'000, 32, 16}));
    pairs(sized({8'000, 32, 10}));
    for (const char* family : {"VVI", "VVV"}) em_step(sized({100'000, 32, 16}), Family::parse(family));
    return result_;
  }

 private:
  Shape sized(Shape shape) const {
    if (on_gpu_) shape.rows *= 4;
    if (options_.most_rows > 0) shape.rows = std::min(shape.rows, options_.most_rows);
    shape.k = std::clamp<Index>(shape.rows / 64, 2, shape.k);
    return shape;
  }

  Matrix data_of(Shape shape) const { return generate(context_, {.rows = shape.rows, .cols = shape.cols}); }

  static std::vector<Label> labels_of(Shape shape) {
    std::vector<Label> labels(shape.rows);
    for (Index r = 0; r < shape.rows; ++r) labels[r] = static_cast<Label>(r % shape.k);
    return labels;
  }

  // At least twice, since the first run also touches new memory.
  double best_time(
      const std::function<void()>& work, const std::function<void()>& prepare = [] {}) const {
    double best = kernels::kInfinity<double>, total = 0;
    for (int run = 0; run < 2 || total < options_.seconds; ++run) {
      context_.runtime().progress({}, 0, 0);
      prepare();
      Stopwatch watch;
      work();
      const double seconds = watch.lap();
      best = std::min(best, seconds), total += seconds;
    }
    return best;
  }

  void measure_peaks() {
    const Index bytes = 128 * sized({4'000'000, 32, 2}).rows;
    const JobCost cost{"the memory test", {}, 0, [=](const kernels::Backend&) { return bytes; }};
    context_.runtime().require_room(backend_, cost);
    const auto probe = backend_.peak_probe(bytes);
    for (const auto& [name, run] : {std::pair("memory", &kernels::PeakProbe::read_memory),
                                    {"float32", &kernels::PeakProbe::multiply_floats},
                                    {"filter", &kernels::PeakProbe::multiply_codes}}) {
      double amount = 0;
      const double seconds = best_time([&, call = run] { amount = (*probe.*call)(); });
      result_.peaks.push_back({name, amount / seconds});
    }
  }

  // The peak that would take longer is the limit.
  KernelRate& record(const std::string& name, Shape shape, double seconds, Need need) {
    const auto& peaks = result_.peaks;
    const bool by_memory =
        need.bytes / peaks[kMemory].per_second > need.operations / peaks[need.arithmetic].per_second;
    const PeakRate& peak = peaks[by_memory ? kMemory : need.arithmetic];
    const double rate = (by_memory ? need.bytes : need.operations) / seconds;
    result_.kernels.push_back(
        {name, shape.rows, shape.cols, shape.k, seconds, peak.name, rate, rate / peak.per_second});
    return result_.kernels.back();
  }

  // With the rows on the device already.
  void with_engine(Shape shape, const std::function<void(kernels::KMeansEngine&, const SpreadRows&)>& use) {
    const Matrix data = data_of(shape);
    const PreparedProblem prepared({context_.runtime(), data.view}, {{}, shape.k});
    const kernels::KMeansProblem problem = prepared.part(prepared.rows().pieces()[0]);
    context_.runtime().require_room(
        backend_, {"a benchmark", {}, prepared.rows().bytes(), [&](const kernels::Backend& device) {
                     return device.estimate_kmeans_bytes(problem);
                   }});
    use(*backend_.make_kmeans_engine(problem), prepared.rows());
  }

  // The step after the first, in which bounds save little.
  void lloyd_step(Shape shape) {
    with_engine(shape, [&](kernels::KMeansEngine& engine, const SpreadRows& rows) {
      const std::vector<double> start = fetch_centers(rows, evenly_spaced(shape.rows, shape.k));
      const double seconds =
          best_time([&] { engine.advance(1, 0); }, [&] { engine.start(start), engine.advance(1, 0); });
      record("k-means step", shape, seconds, {4 * shape.cells(), 2 * shape.terms(), kFilter}).rechecked =
          static_cast<double>(engine.rechecks()) / static_cast<double>(2 * shape.rows);
    });
  }

  void seeding(Shape shape) {
    with_engine(shape, [&](kernels::KMeansEngine& engine, const SpreadRows&) {
      const std::array requests{kernels::SeedRequest{shape.k, 0, kernels::RandomStream()}};
      const double seconds = best_time([&] { engine.seed(requests, [](Index) {}); });
      record("k-means++", shape, seconds,
             {4 * shape.terms(), 3 * shape.terms() * (2 + std::floor(std::log(shape.k)))});
    });
  }

  void pairs(Shape shape) {
    const Matrix data = data_of(shape);
    const auto count = static_cast<double>(shape.rows * shape.rows), cols = static_cast<double>(shape.cols);
    const double seconds = best_time([&] {
      for (DistanceStream stream(context_, {data.view}); stream.next();) {
      }
    });
    record("distances", {shape.rows, shape.cols, 0}, seconds, {4 * count, 3 * count * cols});
    const std::vector<Label> labels = labels_of(shape);
    record("silhouette", shape, best_time([&] { silhouette(context_, {data.view}, labels); }),
           {0, 1.5 * count * cols});
  }

  void em_step(Shape shape, Family family) {
    constexpr Index kSteps = 10;
    const Matrix data = data_of(shape);
    const std::vector<Label> labels = labels_of(shape);
    const GmmOptions options{
        .families = {family}, .start = labels, .max_iterations = kSteps, .tolerance = 0, .scores = false};
    const double seconds = best_time([&] { gmm(context_, data.view, options); }) / kSteps;
    const double per_term = family.is_diagonal() ? 8 : 2 * static_cast<double>(shape.cols + 3);
    record("EM step, " + family.name(), shape, seconds, {4 * shape.cells(), per_term * shape.terms()});
  }

  Context& context_;
  const BenchOptions& options_;
  kernels::Backend& backend_;
  bool on_gpu_;
  BenchResult result_;
};

}  // namespace

BenchResult bench(Context& context, const BenchOptions& options) {
  const Runtime::CallScope scope(context.runtime());
  if (!(options.seconds >= 0 && options.seconds <= 3600))
    throw UsageError("the seconds must be from 0 to 3600");
  if (options.most_rows != 0 && options.most_rows < 256)
    throw UsageError("a benchmark needs at least 256 rows");

  // Under `auto`, the smaller jobs would go back to the CPU.
  Runtime& runtime = context.runtime();
  Context pinned({.device = Device::parse(runtime.backend_regardless({1e9}, -1).name()),
                  .threads = context.threads(),
                  .memory_limit = context.memory_limit(),
                  .on_progress = [&](const Progress& now) {
                    return runtime.progress(now.stage, now.fraction, 1), true;
                  }});
  return Bench(pinned, options).run();
}

}  // namespace botrys
