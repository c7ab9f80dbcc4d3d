#include <botrys/generate.h>
#include <botrys/stability.h>

#include "host/io/text_writer.h"
#include "host/stopwatch.h"
#include "host/text.h"

namespace botrys {
namespace {

std::vector<std::string_view> method_names() {
  std::vector<std::string_view> names{"kmeans", "pam", "gmm", "fuzzy", "overlap"};
  for (int i = 0; i <= static_cast<int>(Linkage::divisive); ++i)
    names.push_back(linkage_name(static_cast<Linkage>(i)));
  return names;
}

// Each with its defaults, and one family of mixtures. A density tree may have no cut at k.
AnyMethod method_named(std::string_view name, const StudyOptions& options) {
  KMeansOptions search{.k = options.k, .seed = options.seed};
  if (name == "kmeans") return search;
  if (name == "pam") return PamOptions{.k = options.k, .seed = options.seed};
  if (name == "gmm")
    return GmmOptions{
        .first_k = options.k, .last_k = options.k, .families = {Family()}, .prior = 1, .seed = options.seed};
  if (name == "overlap") return OverlapOptions{search};
  if (name != "fuzzy")
    return TreeCut{{parse_linkage(name)}, {.k = name == "density" || name == "two-stage" ? 1 : options.k}};
  FuzzyOptions fuzzy;
  fuzzy.search.k = options.k, fuzzy.search.seed = options.seed;
  return fuzzy;
}

std::vector<Index> sizes_of(const StudyOptions& options) {
  std::vector<Index> sizes;
  for (Index rows = 100; rows < options.most_rows; rows = rows % 3 == 0 ? rows / 3 * 10 : rows * 3) {
    if (rows >= 10 * options.k) sizes.push_back(rows);
  }
  sizes.push_back(options.most_rows);
  return sizes;
}

// The least of several short fits, or one long one.
StudyRun time_fit(Context& context, std::string_view name, const Matrix& data, const StudyOptions& options) {
  StudyRun run{std::string(name), data.rows(), HUGE_VAL, ""};
  for (int repeat = 0; repeat == 0 || (repeat < 3 && run.seconds < 0.02); ++repeat) {
    Stopwatch watch;
    run.device = fit_partition(context, {data.view}, method_named(name, options)).device;
    run.seconds = std::min(run.seconds, watch.lap());
  }
  return run;
}

// By the growth so far, which is taken to be from linear to quadratic.
double expected_seconds(std::span<const StudyRun> own, Index rows) {
  if (own.empty()) return 0;
  const StudyRun &last = own.back(), &before = own[own.size() < 2 ? 0 : own.size() - 2];
  const auto growth = [](Index from, Index to) {
    return static_cast<double>(to) / static_cast<double>(from);
  };
  const double power =
      own.size() < 2 ? 1 : std::log(last.seconds / before.seconds) / std::log(growth(before.rows, last.rows));
  return last.seconds * std::pow(growth(last.rows, rows), std::clamp(power, 1.0, 2.0));
}

}  // namespace

std::vector<StudyRun> runtime_study(Context& context, const StudyOptions& options) {
  if (options.k < 1 || options.most_rows < options.k)
    throw UsageError("a study needs k from 1, and at least k rows");
  if (!(options.most_seconds > 0)) throw UsageError("the seconds for a fit must be positive");
  const std::vector<std::string_view> known = method_names();
  std::vector<std::string_view> chosen = options.methods.empty() ? known : std::vector<std::string_view>();
  for (const std::string& method : options.methods) {
    const std::string_view name = known[parse_choice(method, known, "method").index];
    if (std::ranges::find(chosen, name) == chosen.end()) chosen.push_back(name);
  }
  std::vector<StudyRun> runs;
  double done = 0;
  const Runtime::Stage stage(
      context.runtime(), "timing", [&] { return done / static_cast<double>(chosen.size()); }, true);
  for (const std::string_view name : chosen) {
    const std::size_t first = runs.size();
    for (const Index rows : sizes_of(options)) {
      if (expected_seconds(std::span(runs).subspan(first), rows) > options.most_seconds) break;
      try {
        runs.push_back(time_fit(context, name,
                                generate(context, {.rows = rows, .cols = options.cols, .seed = options.seed}),
                                options));
      } catch (const MemoryError&) {
        if (runs.size() == first) throw;
        break;
      }
    }
    ++done;
  }
  return runs;
}

void write_study(const std::string& path, std::span<const StudyRun> runs) {
  if (has_extension(path, ".npy")) throw UsageError("a study is saved as text, such as times.csv");
  LineBuffer lines(style_for(path));
  for (const char* name : {"method", "rows", "seconds", "device"}) lines.text(name);
  lines.end_line();
  for (const StudyRun& run : runs) {
    lines.text(run.method), lines.number(run.rows), lines.number(run.seconds), lines.text(run.device);
    lines.end_line();
  }
  write_file(path, lines.bytes());
}

}  // namespace botrys
