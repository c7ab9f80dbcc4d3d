// The library's methods. botrys/_core.pyi has their signatures.
#include "python/src/input.h"

namespace botrys::python {
namespace {

using Weights = std::optional<Vector<double>>;

nb::tuple fit_pam(Session& session, const Input& input, const std::string& metric, Index k,
                  const std::string& algorithm, int restarts, std::uint64_t seed) {
  std::optional<Model> model;
  PamResult fit = session.run([&](Context& context) {
    const Dataset data = input.dataset(context, metric);
    PamResult found = pam(context, data.pairs(), {k, parse_pam_algorithm(algorithm), restarts, 0, seed});
    if (data.metric.kind != Metric::Kind::given)
      model.emplace(model_of(data.pairs(), found)).recipe = data.recipe;
    return found;
  });
  const nb::object centres = model ? array_of(model->centers, model->cols) : nb::none();
  return nb::make_tuple(std::move(model), array_of(std::move(fit.labels)), centres, fit.cost, fit.swaps,
                        array_of(fit.medoids));
}

nb::tuple fit_gmm(Session& session, const Input& input, Index k, const std::string& family, int restarts,
                  Index max_iterations, std::optional<double> tolerance, double ridge, std::uint64_t seed) {
  const GmmOptions options{.first_k = k,
                           .last_k = k,
                           .families = {Family::parse(family)},
                           .restarts = restarts,
                           .max_iterations = max_iterations,
                           .tolerance = tolerance,
                           .seed = seed,
                           .scores = false,
                           .ridge = ridge};
  GmmResult fit = session.run([&](Context& context) { return gmm(context, input.rows(), options); });
  const Mixture& mixture = fit.mixture;
  return nb::make_tuple(model_of(fit), array_of(std::move(fit.labels)), array_of(mixture.weights),
                        array_of(mixture.means, mixture.cols),
                        array_of(mixture.covariances, std::ssize(mixture.covariances) / k), fit.loglik,
                        fit.df, fit.iterations, fit.converged);
}

nb::tuple predict_rows(Session& session, const Model& model, const Input& input, bool memberships) {
  Prediction found = session.run([&](Context& context) {
    if (model.method == Model::Method::pam) input.require_complete(context, model.metric);
    return input.table() ? predict(context, model, input.table())
                         : predict(context, model, input.rows(), memberships);
  });
  return nb::make_tuple(array_of(std::move(found.labels)), array_of(std::move(found.memberships), model.k),
                        array_of(std::move(found.log_densities)));
}

void inspect_input(Session& session, const Input& input, const std::vector<std::string>& names,
                   const std::optional<std::string>& metric) {
  session.run([&](Context& context) {
    input.inspect(context, {.names = names,
                            .metric = parse_metric(metric.value_or("euclidean")),
                            .checks_scales = metric.has_value()});
    return true;
  });
}

nb::object build_tree(Session& session, const Input& input, const std::string& metric,
                      const std::string& linkage, Index neighbors) {
  return array_of(session.run([&](Context& context) {
    return hclust(context, input.dataset(context, metric).pairs(), {parse_linkage(linkage), neighbors})
        .tree.linkage_matrix();
  }),
                  4);
}

nb::object cut(const Input& tree, std::optional<Index> k, std::optional<double> height) {
  return array_of(cut_tree(Tree::from_linkage_matrix(tree.rows().view), {k, height}).labels);
}

nb::object distances(Session& session, const Input& input, const Input* other, const std::string& metric) {
  return array_of(session.run([&](Context& context) {
    const std::optional<Index> split =
        other == nullptr ? std::nullopt
                         : std::optional(input.table() ? input.table()->rows() : rows_of(input.rows().view));
    return distance_matrix(context, input.dataset(context, metric, other).pairs(), {other == nullptr, split});
  }));
}

nb::tuple widths(Session& session, const Input& input, const std::string& metric, const Vector<Label>& labels,
                 Index sample, std::uint64_t seed) {
  SilhouetteResult found = session.run([&](Context& context) {
    return silhouette(context, input.dataset(context, metric).pairs(), {labels.data(), labels.size()},
                      {{}, sample, seed});
  });
  return nb::make_tuple(found.average, array_of(std::move(found.widths)));
}

nb::object standardized(Session& session, const Input& input, const std::string& method,
                        const Weights& weights) {
  return array_of(session.run([&](Context& context) {
    const Matrix values = to_host(context, input.rows());
    const std::vector<ScaleMethod> methods(values.cols(), ScaleMethod::parse(method));
    return apply_scaling(context, values.view, fit_scaling(context, values.view, methods, span_of(weights)));
  }));
}

nb::tuple estimate_within(Session& session, const Input& input, double proportion,
                          std::optional<double> threshold, int initial, Index max_iterations) {
  const AceclusResult found = session.run([&](Context& context) {
    return aceclus(context, to_host(context, input.rows()).view,
                   {proportion, threshold, static_cast<AceclusOptions::Initial>(initial), max_iterations});
  });
  const Index cols = found.scores.cols();
  return nb::make_tuple(array_of(found.scores), array_of(found.within_covariance, cols),
                        array_of(found.eigenvalues), array_of(found.coefficients, cols),
                        array_of(found.means), found.history.size(), found.converged);
}

}  // namespace

void add_methods(nb::module_& module) {
  const nb::arg given;
  const auto optional = nb::arg().none();
  module.def("inspect", inspect_input, given, given, given, optional);
  module.def("pam", fit_pam);
  module.def("gmm", fit_gmm);
  module.def("predict", predict_rows);
  module.def("hclust", build_tree);
  module.def("cut", cut);
  module.def("distances", distances, given, given, optional, given);
  module.def("silhouette", widths);
  module.def("standardize", standardized);
  module.def("aceclus", estimate_within);
}

}  // namespace botrys::python
