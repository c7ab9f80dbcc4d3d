// The binding of a fitted model. botrys/_core.pyi has its signatures.
#include <numeric>

#include "python/src/input.h"

namespace botrys::python {
namespace {

void check_column_count(const Model& model, const Centers& centers) {
  if (std::cmp_not_equal(centers.shape(1), model.cols))
    throw InputError("the centers must have " + std::to_string(model.cols) + " columns, got " +
                     std::to_string(centers.shape(1)));
}

Model replace_centers(Model model, const Centers& centers) {
  check_column_count(model, centers);
  model.k = static_cast<Index>(centers.shape(0));
  model.centers.assign(centers.data(), centers.data() + centers.size());
  if (model.method == Model::Method::pam && std::ssize(model.medoid_rows) != model.k) {
    model.medoid_rows.resize(model.k);
    std::iota(model.medoid_rows.begin(), model.medoid_rows.end(), 0);
  }
  return model;
}

// `covariances` is k x cols, or k x cols x cols of which a diagonal family takes the diagonals.
Model replace_mixture(Model model, const Vector<double>& weights, const Centers& means,
                      const Vector<double>& covariances) {
  check_column_count(model, means);
  Mixture& mixture = model.mixture;
  model.k = mixture.k = static_cast<Index>(means.shape(0));
  mixture.weights.assign(weights.data(), weights.data() + weights.size());
  mixture.means.assign(means.data(), means.data() + means.size());
  mixture.covariances.assign(covariances.data(), covariances.data() + covariances.size());
  if (mixture.family.is_diagonal() && std::ssize(mixture.covariances) == model.k * model.cols * model.cols) {
    mixture.covariances.resize(model.k * model.cols);
    for (Index i = 0; i < model.k * model.cols; ++i)
      mixture.covariances[i] = covariances(i * model.cols + i % model.cols);
  }
  return model;
}

}  // namespace

void add_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def("get_centers", [](const Model& model) { return array_of(model.centers, model.cols); })
      .def("replace_centers", replace_centers)
      .def("replace_mixture", replace_mixture)
      .def("__getstate__", format_model)
      .def("__setstate__",
           [](Model& model, const std::string& text) {
             new (&model) Model(parse_model(text, "in the pickle"));
           })
      .def("save", [](const Model& model, const std::string& path, const std::vector<std::string>& names) {
        Model named = model;
        if (model.recipe.columns.empty()) named.recipe = plain_recipe(model, names);
        save_model(path, named);
      });
}

}  // namespace botrys::python
