// The C API, over the public C++ one.
#include <botrys/botrys.h>
#include <botrys/c_api.h>

#include <algorithm>

using namespace botrys;

struct botrys_context : Context {  // NOLINT(readability-identifier-naming)
  using Context::Context;
};
struct botrys_model : Model {};  // NOLINT(readability-identifier-naming)

namespace {

std::string& last_error() {
  thread_local std::string message;
  return message;
}

template <class Failure>
bool is(const std::exception& error) {
  return dynamic_cast<const Failure*>(&error) != nullptr;
}

// `required` are the pointers that may not be null.
botrys_status guarded(std::initializer_list<const void*> required, const std::function<void()>& work) {
  try {
    last_error().clear();
    if (std::ranges::count(required, nullptr) > 0) throw UsageError("a required argument is null");
    work();
    return BOTRYS_OK;
  } catch (const std::exception& error) {
    last_error() = error.what();
    return is<UsageError>(error)                                 ? BOTRYS_USAGE_ERROR
           : is<InputError>(error)                               ? BOTRYS_INPUT_ERROR
           : is<FileError>(error)                                ? BOTRYS_FILE_ERROR
           : is<MemoryError>(error) || is<std::bad_alloc>(error) ? BOTRYS_MEMORY_ERROR
           : is<DeviceError>(error)                              ? BOTRYS_DEVICE_ERROR
           : is<Cancelled>(error)                                ? BOTRYS_CANCELLED
                                                                 : BOTRYS_OTHER_ERROR;
  }
}

Rows rows_in(const botrys_matrix& m) {
  if ((m.bits != 32 && m.bits != 64) || m.rows < 0 || m.cols < 0 || (m.data == nullptr && m.rows > 0))
    throw UsageError("a matrix needs its values, sizes from 0, and 32 or 64 bits");
  const auto view = [&]<class T>(const T* values) -> AnyMatrixView {
    return MatrixView<T>{values, m.rows, m.cols, m.row_stride, m.col_stride};
  };
  return Rows::on_device(
      m.bits == 32 ? view(static_cast<const float*>(m.data)) : view(static_cast<const double*>(m.data)),
      m.device);
}

const char* or_else(const char* text, const char* otherwise) {
  return text != nullptr && *text != '\0' ? text : otherwise;
}

Metric metric_named(const char* name) {
  return std::string_view(or_else(name, "")) == "given" ? Metric{Metric::Kind::given}
                                                        : Metric::parse(or_else(name, "euclidean"));
}

struct Pairs {
  Pairs(Context& context, const botrys_matrix& matrix, const char* metric)
      : values(to_host(context, rows_in(matrix))), data{values.view, metric_named(metric)} {}
  Matrix values;
  PairData data;
};

std::span<const double> weights_of(const botrys_options& options, Index rows) {
  return {options.weights, options.weights != nullptr ? static_cast<std::size_t>(rows) : 0};
}

int restarts_of(const botrys_options& options) {
  return static_cast<int>(std::clamp<Index>(options.restarts, -1, INT32_MAX));
}

KMeansOptions search_of(const botrys_options& given, const botrys_matrix& data, KMeansOptions options) {
  if (*or_else(given.variant, "") != '\0')
    throw UsageError("variant applies only to botrys_pam and botrys_gmm");
  const Metric::Kind metric = metric_named(given.metric).kind;
  if (metric != Metric::Kind::euclidean && metric != Metric::Kind::cosine)
    throw UsageError("this method takes the metric euclidean or cosine");
  options.k = given.k, options.restarts = restarts_of(given), options.max_iterations = given.max_iterations,
  options.seed = given.seed;
  options.cosine = metric == Metric::Kind::cosine;
  options.weights = weights_of(given, data.rows);
  options.checkpoint = or_else(given.checkpoint, "");
  if (!(given.tolerance < 0)) options.tolerance = given.tolerance;
  if (given.start != nullptr) options.start = row_major(given.start, given.k, data.cols);
  return options;
}

template <class T>
void give(const std::vector<T>& values, T* out) {
  if (out != nullptr) std::ranges::copy(values, out);
}

void give(Model model, const std::vector<Label>& labels, double objective, Index iterations, bool converged,
          botrys_result& out) {
  give(labels, out.labels);
  give(model.method == Model::Method::gmm ? model.mixture.means : model.centers, out.centers);
  out.objective = objective, out.iterations = iterations, out.converged = converged ? 1 : 0;
  if (out.model != nullptr) *out.model = new botrys_model{std::move(model)};
}

}  // namespace

const char* botrys_version() { return version().data(); }
const char* botrys_last_error() { return last_error().c_str(); }

botrys_status botrys_context_create(const botrys_context_options* options, botrys_context** context) {
  return guarded({context}, [&, given = options != nullptr ? *options : botrys_context_options{}] {
    *context = nullptr;
    ContextOptions chosen{Device::parse(or_else(given.device, "auto")), given.threads, given.memory_limit};
    if (given.on_notice != nullptr)
      chosen.on_notice = [given](std::string_view text) {
        given.on_notice(given.user, std::string(text).c_str());
      };
    if (given.on_progress != nullptr)
      chosen.on_progress = [given](const Progress& now) {
        return given.on_progress(given.user, now.fraction) != 0;
      };
    if (given.has_stream != 0) chosen.cuda_stream = given.stream;
    *context = new botrys_context(chosen);
  });
}

void botrys_context_destroy(botrys_context* context) { delete context; }

botrys_matrix botrys_floats(const float* row_major, int64_t rows, int64_t cols) {
  return {row_major, rows, cols, cols, 1, 32, -1};
}
botrys_matrix botrys_doubles(const double* row_major, int64_t rows, int64_t cols) {
  return {row_major, rows, cols, cols, 1, 64, -1};
}

botrys_options botrys_default_options(int64_t k) {
  return {k,       KMeansOptions().max_iterations,
          -1,      FuzzyOptions().fuzziness,
          0,       0,
          nullptr, nullptr,
          nullptr, nullptr,
          nullptr};
}

botrys_status botrys_kmeans(botrys_context* context, const botrys_matrix* data, const botrys_options* options,
                            botrys_result* result) {
  return guarded({context, data, options, result}, [&] {
    const Rows rows = rows_in(*data);
    inspect_rows(*context, rows, {.metric = metric_named(options->metric)});
    const KMeansResult fit = kmeans(*context, rows, search_of(*options, *data, {}));
    give(model_of({rows.view, metric_named(options->metric)}, fit), fit.labels, fit.wgss, fit.iterations,
         fit.converged, *result);
  });
}

botrys_status botrys_fuzzy(botrys_context* context, const botrys_matrix* data, const botrys_options* options,
                           botrys_result* result) {
  return guarded({context, data, options, result}, [&] {
    const Rows rows = rows_in(*data);
    inspect_rows(*context, rows, {.metric = metric_named(options->metric)});
    const FuzzyResult fit = fuzzy(*context, rows,
                                  {search_of(*options, *data, FuzzyOptions().search), 0, options->fuzziness,
                                   result->memberships != nullptr});
    give(fit.memberships, result->memberships);
    give(model_of({rows.view, metric_named(options->metric)}, fit), fit.labels, fit.objective, fit.iterations,
         fit.converged, *result);
  });
}

botrys_status botrys_pam(botrys_context* context, const botrys_matrix* data, const botrys_options* options,
                         botrys_result* result) {
  return guarded({context, data, options, result}, [&] {
    if (options->start != nullptr || options->tolerance >= 0)
      throw UsageError("botrys_pam takes neither start nor tolerance");
    const Pairs pairs(*context, *data, options->metric);
    inspect_rows(*context, pairs.values.view, {.metric = pairs.data.metric});
    const PamResult fit =
        pam(*context, pairs.data,
            {options->k, parse_pam_algorithm(or_else(options->variant, "fasterpam")), restarts_of(*options),
             0, options->seed, weights_of(*options, pairs.data.points()), or_else(options->checkpoint, "")});
    give(fit.medoids, result->medoids);
    give(result->model != nullptr || result->centers != nullptr ? model_of(pairs.data, fit) : Model(),
         fit.labels, fit.cost, fit.swaps, true, *result);
  });
}

botrys_status botrys_gmm(botrys_context* context, const botrys_matrix* data, const botrys_options* options,
                         botrys_result* result) {
  return guarded({context, data, options, result}, [&] {
    if (options->start != nullptr || metric_named(options->metric).kind != Metric::Kind::euclidean)
      throw UsageError("a mixture takes neither a metric nor centres to start from");
    GmmOptions chosen{.first_k = options->k,
                      .last_k = options->k,
                      .restarts = restarts_of(*options),
                      .max_iterations = options->max_iterations,
                      .memberships = result->memberships != nullptr,
                      .seed = options->seed,
                      .weights = weights_of(*options, data->rows),
                      .scores = false,
                      .checkpoint = or_else(options->checkpoint, "")};
    if (*or_else(options->variant, "") != '\0') chosen.families = {Family::parse(options->variant)};
    if (!(options->tolerance < 0)) chosen.tolerance = options->tolerance;
    inspect_rows(*context, rows_in(*data), {.checks_scales = false});
    const GmmResult fit = gmm(*context, rows_in(*data), chosen);
    give(fit.memberships, result->memberships);
    give(fit.mixture.weights, result->weights);
    for (Index i = 0, d = data->cols; result->covariances != nullptr && i < fit.k * d * d; ++i)
      result->covariances[i] = fit.mixture.covariance(i / d / d, i / d % d, i % d);
    result->bic = fit.bic;
    give(model_of(fit), fit.labels, fit.loglik, fit.iterations, fit.converged, *result);
  });
}

botrys_status botrys_hclust(botrys_context* context, const botrys_matrix* data, const char* metric,
                            const char* linkage, double* tree) {
  return guarded({context, data, tree}, [&] {
    const Pairs pairs(*context, *data, metric);
    inspect_rows(*context, pairs.values.view, {.metric = pairs.data.metric});
    give(hclust(*context, pairs.data, {parse_linkage(or_else(linkage, "complete"))}).tree.linkage_matrix(),
         tree);
  });
}

botrys_status botrys_cut(const double* tree, int64_t rows, int64_t k, int32_t* labels) {
  return guarded({tree, labels}, [&] {
    if (rows < 1) throw UsageError("a tree has at least one row");
    give(cut_tree(Tree::from_linkage_matrix(row_major(tree, rows - 1, 4)), {k}).labels, labels);
  });
}

botrys_status botrys_distances(botrys_context* context, const botrys_matrix* data, const char* metric,
                               double* condensed) {
  return guarded({context, data, condensed}, [&] {
    const Pairs pairs(*context, *data, metric);
    for (DistanceStream stream(*context, pairs.data, {.condensed = true}); const auto block = stream.next();)
      std::visit([&](auto view) { condensed = std::copy_n(view.data, view.rows, condensed); }, *block);
  });
}

botrys_status botrys_silhouette(botrys_context* context, const botrys_matrix* data, const char* metric,
                                const int32_t* labels, double* widths, double* average) {
  return guarded({context, data, labels, average}, [&] {
    const Pairs pairs(*context, *data, metric);
    const SilhouetteResult found =
        silhouette(*context, pairs.data, {labels, static_cast<std::size_t>(pairs.data.points())});
    give(found.widths, widths);
    *average = found.average;
  });
}

botrys_status botrys_fit_scaling(botrys_context* context, const botrys_matrix* data, const char* method,
                                 double* locations, double* scales) {
  return guarded({context, data, locations, scales}, [&] {
    const Matrix values = to_host(*context, rows_in(*data));
    const std::vector<ScaleMethod> methods(data->cols, ScaleMethod::parse(or_else(method, "std")));
    for (const ColumnScale& scale : fit_scaling(*context, values.view, methods).scales)
      *locations++ = scale.location, *scales++ = scale.scale;
  });
}

botrys_status botrys_predict(botrys_context* context, const botrys_model* model, const botrys_matrix* data,
                             int32_t* labels, double* memberships) {
  return guarded({context, model, data, labels}, [&] {
    if (!model->recipe.is_identity())
      throw UsageError("the model transforms its columns, so it needs a table; use botrys predict");
    const Prediction found = predict(*context, *model, rows_in(*data), memberships != nullptr);
    give(found.labels, labels);
    give(found.memberships, memberships);
  });
}

int64_t botrys_model_k(const botrys_model* model) { return model != nullptr ? model->k : 0; }

botrys_status botrys_model_save(const botrys_model* model, const char* path) {
  return guarded({model, path}, [&] { save_model(path, *model); });
}

botrys_status botrys_model_load(botrys_context* context, const char* path, botrys_model** model) {
  return guarded({context, path, model}, [&] { *model = new botrys_model{load_model(*context, path)}; });
}

void botrys_model_destroy(botrys_model* model) { delete model; }
