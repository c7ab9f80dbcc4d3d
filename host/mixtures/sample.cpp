#include "host/mixtures/sample.h"

#include "kernels/random.h"

namespace botrys {

// A lightweight coreset (Bachem, Lucic and Krause 2018): half of a row's chance is its weight, and half its
// part of the scatter, so that small groups far out are not missed. Rows are taken at equal steps of the
// running chance, each from a random point of its step, and weigh what they stand for.
RowSample sample_rows(const Em& em, Index count, std::uint64_t seed) {
  MixtureData& data = em.data();
  Components all({kernels::Sharing::nearest, kernels::Spread::diagonal, kernels::Seconds::none, 1,
                  static_cast<int>(data.cols())});
  data.anchor(all, em.means());
  for (Index c = 0; c < data.cols(); ++c)
    all.parameters[all.plan.shape(0) + c] = 1 / std::sqrt(em.variance(c));
  std::vector<Label> labels(data.rows());
  std::vector<double> squares(data.rows());
  data.assign(all, {labels.data(), squares.data()});

  const kernels::RandomStream random = kernels::RandomStream(seed).fork(-1);
  const double unit = static_cast<double>(count) / data.total_weight() / 2;
  std::vector<Index> rows;
  RowSample sample;
  double running = 0;
  for (Index r = 0, step = 0; r < data.rows(); ++r) {
    if (data.weight(r) == 0) continue;
    const double chance = unit * data.weight(r) * (1 + squares[r] / static_cast<double>(data.cols()));
    const Index before = step;
    for (running += chance; static_cast<double>(step) + random.uniform(step) < running;) ++step;
    if (step == before && chance < 1) continue;
    rows.push_back(r);
    sample.weights.push_back(data.weight(r) / std::min(chance, 1.0));
  }
  sample.rows = data.spread().fetch(rows);
  return sample;
}

}  // namespace botrys
