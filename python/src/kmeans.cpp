// The bindings of k-means and fuzzy c-means. botrys/_core.pyi has their signatures.
#include <nanobind/stl/pair.h>

#include "python/src/input.h"

namespace botrys::python {
namespace {

using OptionalWeights = std::optional<Vector<double>>;

struct KMeansParameters {
  Index k = 0;
  std::string init = "auto";
  std::optional<Input> start;
  int restarts = 0;
  Index max_iterations = KMeansOptions().max_iterations;
  double tolerance = KMeansOptions().tolerance;
  std::uint64_t seed = 0;
  bool cosine = false;
  bool minibatch = false;
  double epochs = KMeansOptions().epochs;
};

// A contiguous result in GPU memory, which other libraries take through DLPack.
struct DeviceArray {
  std::shared_ptr<const void> values;
  std::vector<std::size_t> shape;
  nb::dlpack::dtype dtype;
  int ordinal;
};

// `start` keeps the memory of the options' start alive.
KMeansOptions make_options(Context& context, const KMeansParameters& parameters,
                           const OptionalWeights& weights, Matrix& start) {
  KMeansOptions options{
      .k = parameters.k,
      .restarts = parameters.restarts,
      .max_iterations = parameters.max_iterations,
      .tolerance = parameters.tolerance,
      .cosine = parameters.cosine,
      .seed = parameters.seed,
      .weights = span_of(weights),
      .algorithm = parameters.minibatch ? KMeansAlgorithm::minibatch : KMeansAlgorithm::lloyd,
      .epochs = parameters.epochs};
  if (parameters.init == "k-means++") options.init = KMeansInit::kmeans_plus_plus;
  if (parameters.init == "minibatch") options.init = KMeansInit::minibatch;
  if (parameters.init == "random") options.init = KMeansInit::random;
  if (parameters.start) {
    start = to_host(context, parameters.start->rows());
    options.start = start.view;
  }
  return options;
}

template <class Result>
Model make_model(const Rows& rows, const KMeansParameters& parameters, const Result& fit) {
  return model_of({rows.view, {parameters.cosine ? Metric::Kind::cosine : Metric::Kind::euclidean}}, fit);
}

// `state` is null for a whole fit.
nb::tuple run_kmeans(Session& session, const Input& input, const KMeansParameters& parameters,
                     const OptionalWeights& weights, MiniBatchState* state) {
  const Rows& rows = input.rows();
  KMeansResult fit = session.run([&](Context& context) {
    Matrix start;
    const KMeansOptions options = make_options(context, parameters, weights, start);
    return state != nullptr ? kmeans_partial_fit(context, rows, options, *state)
                            : kmeans(context, rows, options);
  });
  Model model = make_model(rows, parameters, fit);
  return nb::make_tuple(std::move(model), array_of(std::move(fit.labels)),
                        array_of(std::move(fit.centers), cols_of(rows.view)), fit.wgss, fit.iterations,
                        array_of(std::move(fit.sizes)));
}

nb::tuple fit_fuzzy(Session& session, const Input& input, const KMeansParameters& parameters,
                    double fuzziness) {
  const Rows& rows = input.rows();
  FuzzyResult fit = session.run([&](Context& context) {
    Matrix start;
    return fuzzy(context, rows, {make_options(context, parameters, {}, start), 0, fuzziness, true});
  });
  Model model = make_model(rows, parameters, fit);
  return nb::make_tuple(std::move(model), array_of(std::move(fit.labels)),
                        array_of(fit.centers, cols_of(rows.view)), fit.objective, fit.iterations,
                        array_of(std::move(fit.memberships), fit.k));
}

double score_rows(Session& session, const Input& input, const Centers& centers, bool cosine,
                  const OptionalWeights& weights) {
  return session.run([&](Context& context) {
    return compute_wgss(context, input.rows(), {centers.data(), centers.size()}, cosine, span_of(weights));
  });
}

nb::object transform_rows(Session& session, const Input& input, const Centers& centers, bool cosine,
                          bool on_device) {
  const Matrix distances = session.run([&](Context& context) {
    return compute_center_distances(context, input.rows(), {centers.data(), centers.size()}, cosine,
                                    on_device ? ResultLocation::input : ResultLocation::host);
  });
  if (!on_device) return array_of(distances);
  return nb::cast(DeviceArray{.values = distances.owner,
                              .shape = {static_cast<std::size_t>(distances.rows()), centers.shape(0)},
                              .dtype = nb::dtype<double>(),
                              .ordinal = input.rows().device});
}

DeviceArray upload_array(Session& session, const nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>& array,
                         int ordinal) {
  const auto values = session.run([&](Context& context) {
    return copy_to_device(context, ordinal, array.data(), static_cast<Index>(array.nbytes()));
  });
  return {.values = values,
          .shape = {array.shape_ptr(), array.shape_ptr() + array.ndim()},
          .dtype = array.dtype(),
          .ordinal = ordinal};
}

nb::object download_array(Session& session, const Input& input) {
  return array_of(session.run([&](Context& context) { return to_host(context, input.rows()); }));
}

void add_device_array(nb::module_& module) {
  nb::class_<DeviceArray>(module, "DeviceArray")
      .def_prop_ro("shape", [](const DeviceArray& array) { return nb::tuple(nb::cast(array.shape)); })
      .def("__dlpack_device__",
           [](const DeviceArray& array) { return std::pair(int{nb::device::cuda::value}, array.ordinal); })
      // The values are complete, so the consumer's stream needs no synchronization.
      .def("__dlpack__", [](nb::pointer_and_handle<DeviceArray> self, const nb::kwargs& /*options*/) {
        const DeviceArray& array = *self.p;
        return nb::ndarray<>(const_cast<void*>(array.values.get()), array.shape.size(), array.shape.data(),
                             self.h, nullptr, array.dtype, nb::device::cuda::value, array.ordinal);
      });
}

void add_minibatch_state(nb::module_& module) {
  using Pickle = std::tuple<Index, Index, Index, Vector<double>>;
  nb::class_<MiniBatchState>(module, "MiniBatchState")
      .def(nb::init<>())
      .def("__init__",
           [](MiniBatchState* state, const Centers& centers, const Vector<double>& masses) {
             new (state) MiniBatchState(
                 make_minibatch_state({centers.data(), centers.size()}, {masses.data(), masses.size()}));
           })
      .def("__getstate__",
           [](const MiniBatchState& state) {
             return nb::make_tuple(state.k, state.cols, state.update_count, array_of(state.values));
           })
      .def("__setstate__", [](MiniBatchState& state, const Pickle& pickle) {
        const auto& [k, cols, update_count, values] = pickle;
        new (&state) MiniBatchState{.k = k,
                                    .cols = cols,
                                    .update_count = update_count,
                                    .values = {values.data(), values.data() + values.size()}};
      });
}

}  // namespace

void add_kmeans(nb::module_& module) {
  add_device_array(module);
  add_minibatch_state(module);
  nb::class_<KMeansParameters>(module, "KMeansParameters")
      .def(nb::init<>())
      .def_rw("k", &KMeansParameters::k)
      .def_rw("init", &KMeansParameters::init)
      .def_rw("start", &KMeansParameters::start, nb::arg().none())
      .def_rw("restarts", &KMeansParameters::restarts)
      .def_rw("max_iterations", &KMeansParameters::max_iterations)
      .def_rw("tolerance", &KMeansParameters::tolerance)
      .def_rw("seed", &KMeansParameters::seed)
      .def_rw("cosine", &KMeansParameters::cosine)
      .def_rw("minibatch", &KMeansParameters::minibatch)
      .def_rw("epochs", &KMeansParameters::epochs);
  const nb::arg required;
  const auto optional = nb::arg().none();
  module.def(
      "kmeans",
      [](Session& session, const Input& input, const KMeansParameters& parameters,
         const OptionalWeights& weights) { return run_kmeans(session, input, parameters, weights, nullptr); },
      required, required, required, optional);
  module.def("kmeans_partial_fit", run_kmeans, required, required, required, optional, required);
  module.def("compute_wgss", score_rows, required, required, required, required, optional);
  module.def("compute_center_distances", transform_rows);
  module.def("copy_to_device", upload_array);
  module.def("copy_to_host", download_array);
  module.def("fuzzy", fit_fuzzy);
}

}  // namespace botrys::python
