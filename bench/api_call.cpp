// Times one job of the side-by-side comparison through the C++ API: `botrys_call JOB_AS_JSON`. It prints the
// best time and the result that is compared.
#include <botrys/botrys.h>

#include <chrono>
#include <cstring>
#include <iostream>
#include <nlohmann/json.hpp>

#include "host/matrices.h"
#include "host/scale/spread_rows.h"

namespace botrys {
namespace {

using Json = nlohmann::json;

// The work returns a function that gives the result, outside the timing.
using Result = std::function<Json()>;

template <class Fit, class Part>
Result later(Fit fit, Part part) {
  return [kept = std::make_shared<Fit>(std::move(fit)), part] { return Json(std::invoke(part, *kept)); };
}

double mean_of(const Matrix& values) {
  double sum = 0;
  for (Index r = 0; r < values.rows(); ++r) {
    for (Index c = 0; c < values.cols(); ++c) sum += std::abs(values.at(r, c));
  }
  return sum / static_cast<double>(values.rows() * values.cols());
}

double mean_height(const HclustResult& fit) {
  double sum = 0;
  for (const Merge& merge : fit.tree.merges) sum += merge.height;
  return sum / static_cast<double>(fit.tree.merges.size());
}

class Job {
 public:
  explicit Job(const Json& job)
      : context_({.device = Device::parse(job.at("device").get<std::string>())}),
        task_(job.at("task")),
        option_(job.at("option")),
        k_(job.at("k")),
        iterations_(job.at("iterations")),
        starts_(job.value("starts", 0)),
        data_(read(job.at("path"))),
        start_(read(job.at("start"))),
        labels_(start_.rows()),
        rows_(job.value("resident", false) ? carried_to_gpu() : data_.view) {
    for (Index r = 0; r < start_.rows(); ++r) labels_[r] = static_cast<Label>(start_.at(r, 0));
  }

  Result run() {
    const AnyMatrixView& x = data_.view;
    const KMeansOptions from_start{
        .k = k_, .start = start_.view, .max_iterations = iterations_, .tolerance = 0};
    if (task_ == "lloyd") return later(kmeans(context_, rows_, from_start), &KMeansResult::centers);
    if (task_ == "start" || task_ == "seeding")
      return later(kmeans(context_, rows_,
                          {.k = k_,
                           .init = KMeansInit::kmeans_plus_plus,
                           .restarts = 1,
                           .max_iterations = task_ == "start" ? 1 : 0}),
                   &KMeansResult::centers);
    if (task_ == "assign") {
      Model model{.k = k_, .cols = start_.cols()};
      for (Index i = 0; i < k_ * model.cols; ++i)
        model.centers.push_back(start_.at(i / model.cols, i % model.cols));
      return later(predict(context_, model, rows_), [](const Prediction& result) { return result.labels; });
    }
    if (task_ == "search") return later(gmm(context_, x, {}), &GmmResult::bic);
    if (task_ == "fuzzy") return later(fuzzy(context_, x, {from_start}), &FuzzyResult::objective);
    if (task_ == "em") {
      const GmmOptions options{.families = {Family::parse(option_)},
                               .start = labels_,
                               .max_iterations = iterations_ + 1,
                               .tolerance = 0,
                               .scores = false};
      return later(gmm(context_, x, options), &GmmResult::loglik);
    }
    if (task_ == "standardize") {
      const std::vector<ScaleMethod> methods(data_.cols(), ScaleMethod::parse(option_));
      return later(apply_scaling(context_, x, fit_scaling(context_, x, methods)), mean_of);
    }
    const std::size_t space = option_.find(' ');
    const PairData pairs{x, Metric::parse(option_.substr(space + 1))};
    if (task_ == "pam") return later(pam(context_, pairs, {.k = k_, .restarts = starts_}), &PamResult::cost);
    if (task_ == "silhouette") return later(silhouette(context_, pairs, labels_), &SilhouetteResult::average);
    if (task_ == "distance") return later(distance_matrix(context_, pairs, {.condensed = true}), mean_of);
    if (task_ == "hclust")
      return later(hclust(context_, pairs, {parse_linkage(option_.substr(0, space))}), mean_height);
    throw UsageError("unknown task " + task_);
  }

 private:
  Matrix read(const std::string& path) { return select(context_, Table::open(context_, path)).values; }

  Rows carried_to_gpu() {
    const Index bytes = bytes_of(data_.view);
    conveyor_ = context_.runtime().gpu(0).conveyor(bytes);
    std::memcpy(conveyor_->stage(0), values_of(data_), bytes);
    conveyor_->send(0, bytes);
    return Rows::on_device(
        row_major(static_cast<const float*>(conveyor_->arrival(0)), data_.rows(), data_.cols()));
  }

  Context context_;
  std::string task_, option_;
  Index k_, iterations_;
  int starts_;
  Matrix data_, start_;
  std::vector<Label> labels_;
  std::unique_ptr<kernels::Conveyor> conveyor_;
  Rows rows_;
};

Json time_job(const Json& description) {
  Job job(description);
  Result result;
  double best = INFINITY, total = 0;
  for (int run = 0; run < description.at("repeats") && total < description.at("patience"); ++run) {
    result = nullptr;
    const auto began = std::chrono::steady_clock::now();
    result = job.run();
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    best = std::min(best, seconds), total += seconds;
  }
  return {{"seconds", best}, {"result", result()}};
}

}  // namespace
}  // namespace botrys

int main(int argc, char** argv) {
  try {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread has started.
    if (const char* target = std::getenv("BOTRYS_SIMD")) botrys::cap_simd(target);
    std::cout << botrys::time_job(botrys::Json::parse(argc == 2 ? argv[1] : "")) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
