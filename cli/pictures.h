// What a run leaves beside its labels: plots, a report and a model.
#pragma once

#include "cli/session.h"

namespace botrys::cli {

/// The report quotes it.
void remember_command_line(std::span<char* const> arguments);

/// The plots that suit any clustering, and then these.
std::vector<PlotKind> cluster_plots(std::initializer_list<PlotKind> own);

void add_plot_option(CLI::App& command, RunOptions& options, const std::vector<PlotKind>& kinds);

/// --plot, --report, and the options that choose the view.
void add_picture_options(CLI::App& command, RunOptions& options, const std::vector<PlotKind>& kinds,
                         bool with_report = true);

void add_model_option(CLI::App& command, RunOptions& options);

/// Throws UsageError, before any work, for a plot or a model that this input or this k cannot give.
void check_pictures(const RunOptions& options, const InputOptions& input, bool has_sweep);

/// A chart of one value for each k. NaN leaves a gap.
template <class Fits, class Value>
Chart chart_over_k(PlotKind kind, const std::string& title, const std::string& name, const Fits& fits,
                   Index chosen, const Value& value) {
  Chart chart{kind, title, "Number of clusters, k", name, {{name}}};
  for (const auto& fit : fits) {
    chart.curves[0].x.push_back(static_cast<double>(fit.k));
    chart.curves[0].y.push_back(std::invoke(value, fit));
    if (fit.k == chosen) chart.chosen = {fit.k, chart.curves[0].y.back()};
  }
  return chart;
}

template <class Fits, class Value>
Chart silhouette_chart(const Fits& fits, Index chosen, const Value& value) {
  return chart_over_k(PlotKind::other, "Silhouette by k", "Average width", fits, chosen, value);
}

/// Why k is what it is: `rule` chose it from a range, or else it was given.
std::string reason_for_k(const KRange& range, Index k, std::string_view rule);

/// They do nothing that was not asked for.
void illustrate(Session& session, const std::string& device, const std::function<Findings()>& findings);
void save(Session& session, const std::function<Model()>& model);

}  // namespace botrys::cli
