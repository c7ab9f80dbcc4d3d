#include <fmt/format.h>

#include <array>

#include "host/call.h"
#include "host/checks.h"
#include "host/project/axes.h"
#include "host/text.h"

namespace botrys {
namespace {

constexpr std::array<std::string_view, 3> kMethods{"pca", "canonical", "mds"}, kAxes{"pc", "can", "mds"};

void check_linear(const PairData& data, const ProjectOptions& options) {
  const std::string_view name = project_method_name(options.method);
  if (data.metric.kind == Metric::Kind::given)
    throw UsageError(fmt::format("{} needs coordinates; mds takes distances", name));
  if (const auto category = std::ranges::find(data.kinds, ColumnKind::nominal); category != data.kinds.end())
    throw CellError(-1, category - data.kinds.begin(),
                    fmt::format("{} cannot use categories; mds can", name));
  if (options.method == ProjectMethod::pca) return;
  if (options.landmarks > 0) throw UsageError("canonical discriminants take no landmarks");
  if (std::ssize(options.labels) != data.points() || std::ranges::min(options.labels) < 0)
    throw UsageError("canonical discriminants need a group for each row, from 0");
}

}  // namespace

ProjectMethod parse_project_method(std::string_view text) {
  return static_cast<ProjectMethod>(parse_choice(text, kMethods, "projection").index);
}

std::string_view project_method_name(ProjectMethod method) {
  return kMethods.at(static_cast<std::size_t>(method));
}

std::string Projection::axis_name(Index axis) const {
  return fmt::format("{}{}", kAxes.at(static_cast<std::size_t>(method)), axis + 1);
}

Projection project(Context& context, const PairData& data, const ProjectOptions& options) {
  return run_call(context.runtime(), data.values, [&] {
    if (options.dims < 1) throw UsageError("a projection needs at least one dimension");
    if (options.landmarks < 0 || options.landmarks == 1)
      throw UsageError("there must be at least 2 landmarks");
    if (data.points() < 2 || cols_of(data.values) < 1)
      throw InputError("a projection needs more than one row");
    check_weights(options.weights, data.points());
    if (options.method == ProjectMethod::mds) return classical_scaling(context.runtime(), data, options);
    check_linear(data, options);
    return options.method == ProjectMethod::pca
               ? principal_components(context.runtime(), data.values, options)
               : canonical_discriminants(context.runtime(), data.values, options);
  });
}

}  // namespace botrys
