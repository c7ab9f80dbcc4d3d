// A fit that can be saved, and that assigns new rows. docs/models.md has the rules and the file format.
#pragma once

#include <botrys/dataset.h>
#include <botrys/gmm.h>
#include <botrys/pam.h>
#include <botrys/soft.h>

namespace botrys {

struct Model {
  enum class Method { kmeans, pam, gmm, fuzzy };
  Method method = Method::kmeans;
  Recipe recipe{};  ///< Copy the dataset's here before saving. Without one, the columns are x0, x1, ...

  Index k = 0, cols = 0;
  Metric metric{};
  std::vector<double> centers{};  ///< k x cols: centres, or the medoids' values. A mixture has its own means.

  std::vector<Index> medoid_rows{};  ///< A tie goes to the medoid with the lowest.
  std::vector<ColumnKind> kinds{};
  std::vector<double> column_weights{};
  MetricScales scales{};

  Mixture mixture{};
  double fuzziness = 0;
  RowFrame frame{};

  std::string_view method_name() const;
  bool has_memberships() const { return method == Method::gmm || method == Method::fuzzy; }

  /// Throws InputError unless the sizes agree and the numbers are in range.
  void check() const;
};

/// `data` is what was fitted, with the metric cosine if that was chosen.
Model model_of(const PairData& data, const KMeansResult& fit);
Model model_of(const PairData& data, const PamResult& fit);
Model model_of(const GmmResult& fit);
Model model_of(const PairData& data, const FuzzyResult& fit);

/// That of a model which was fitted to an array. With no names, the columns are x0, x1, ...
Recipe plain_recipe(const Model& model, std::span<const std::string> names = {});

/// As JSON, with every number exact.
std::string format_model(const Model& model);
void save_model(const std::string& path, const Model& model);

/// They throw InputError for a model that is damaged, or of a later format. `source` names it in messages.
Model parse_model(std::string_view text, const std::string& source);
Model load_model(Context& context, const std::string& path);

struct Prediction : Assignment {
  std::string device;
};

/// `values` are in the space that was clustered. The fitted rows get their fitted labels. A k-means model
/// reads rows on a GPU, and 16-bit and 8-bit rows, in place.
Prediction predict(Context& context, const Model& model, const Rows& values, bool memberships = false);

/// Through the model's recipe. A row that it drops gets the label -1.
Prediction predict(Context& context, const Model& model, std::shared_ptr<const Table> table);

struct PredictFileOptions {
  ReadOptions read{};
  std::string id{};                  ///< Empty: the column that named the fitted rows, if it is there.
  std::optional<Missing> missing{};  ///< `drop` or `error`, in place of the model's rule.
  std::string labels{}, memberships{}, scores{};  ///< Files to write, as <botrys/output.h> describes.
};

struct PredictFileResult {
  Index rows = 0, rows_dropped = 0;
  std::vector<Index> sizes;
  Index unseen = 0;  ///< Cells with a category that the fit never saw.
  double read_seconds = 0, compute_seconds = 0, write_seconds = 0;
  std::string device = "cpu";
};

/// Takes a table through the model's recipe and predicts it, block by block, in constant memory.
PredictFileResult predict_file(Context& context, const Model& model, const std::string& path,
                               const PredictFileOptions& options = {});

}  // namespace botrys
