#include "host/kmeans/starts.h"

#include <botrys/error.h>
#include <fmt/format.h>

#include <numeric>

#include "host/scale/hash.h"
#include "host/text.h"

namespace botrys {

namespace {

// Equal rows have equal hashes. A collision would only pass over a distinct row.
std::vector<std::size_t> hash_rows(kernels::ThreadPool& pool, const Matrix& rows) {
  std::vector<std::size_t> hashes(rows.rows());
  std::visit(
      [&]<class T>(MatrixView<T> view) {
        pool.parallel_for(view.rows, kernels::grain_for(view.cols), [&](Index begin, Index end, int) {
          std::vector<T> values(view.cols);
          for (Index r = begin; r < end; ++r) {
            // Adding 0 turns -0 into 0.
            std::transform(&view(r, 0), &view(r, 0) + view.cols, values.begin(),
                           [](T value) { return value + T{0}; });
            hashes[r] = hash_of(values);
          }
        });
      },
      rows.view);
  return hashes;
}

}  // namespace

// Rows are fetched in batches, which grow if few are new.
void DistinctRows::take(Index count, const std::function<Index(Index)>& next) {
  for (Index i = 0; i < count && size() < wanted_;) {
    std::vector<Index> batch;
    for (const Index end =
             std::min(count, i + std::max(wanted_ - size(), std::min(i, (1 << 18) / data_.cols())));
         i < end; ++i)
      batch.push_back(next(i));
    std::erase_if(batch, [](Index row) { return row < 0; });
    const std::vector<std::size_t> hashes = hash_rows(data_.runtime().pool(), data_.fetch(batch));
    for (Index r = 0; r < std::ssize(hashes) && size() < wanted_; ++r) {
      if (hashes_.insert(hashes[r]).second) rows_.push_back(batch[r]);
    }
  }
}

RowSampler::RowSampler(const PreparedProblem& data) : data_(data) {
  const kernels::KMeansProblem& problem = data.problem();
  if (problem.weights == nullptr) return;
  running_weights_.resize(problem.rows);
  std::partial_sum(problem.weights, problem.weights + problem.rows, running_weights_.begin());
}

Index RowSampler::draw(kernels::RandomStream random, Index i) const {
  if (running_weights_.empty()) return random.below(data_.problem().rows, i);
  const double total = running_weights_.back();
  const double target = std::min(random.uniform(i) * total, std::nextafter(total, 0.0));
  return std::upper_bound(running_weights_.begin(), running_weights_.end(), target) -
         running_weights_.begin();
}

std::vector<Index> RowSampler::draw_distinct(kernels::RandomStream random, Index k) const {
  const kernels::KMeansProblem& problem = data_.problem();
  DistinctRows chosen(data_.rows(), k);
  chosen.take(100 + 20 * std::min(k, problem.rows), [&](Index i) { return draw(random, i); });

  // Draws have stopped finding new rows, so look at all of them, from a random place.
  const Index offset = random.below(problem.rows, -1);
  chosen.take(problem.rows, [&](Index i) {
    const Index row = (i + offset) % problem.rows;
    return data_.weight(row) > 0 ? row : -1;
  });
  if (chosen.size() == k) return chosen.rows();
  throw TooFewRowsError(
      fmt::format("k is {}, but the data has only {}{}", k,
                  counted(chosen.size(), problem.spherical ? "distinct direction" : "distinct row"),
                  problem.weights != nullptr ? " with a positive weight" : ""),
      chosen.size());
}

std::vector<double> fetch_centers(const SpreadRows& data, std::span<const Index> rows) {
  return std::visit(
      [](auto view) { return std::vector<double>(view.data, view.data + view.rows * view.cols); },
      data.fetch(rows).view);
}

}  // namespace botrys
