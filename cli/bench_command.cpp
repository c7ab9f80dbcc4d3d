#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/session.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

struct BenchArguments {
  RunOptions run;
  BenchOptions bench;
};

std::string rate_text(const std::string& peak, double per_second) {
  return fmt::format("{:.1f} {}", per_second / 1e9, peak == "memory" ? "GB/s" : "Gop/s");
}

Json json_of(const BenchResult& result) {
  Json json;
  for (const PeakRate& peak : result.peaks) json["peaks"][peak.name] = peak.per_second;
  for (const KernelRate& kernel : result.kernels) {
    json["kernels"].push_back({{"name", kernel.name},
                               {"rows", kernel.rows},
                               {"cols", kernel.cols},
                               {"k", kernel.k},
                               {"seconds", kernel.seconds},
                               {"peak", kernel.peak},
                               {"per_second", kernel.per_second},
                               {"share", kernel.share},
                               {"rechecked", kernel.rechecked ? Json(*kernel.rechecked) : Json()}});
  }
  return json;
}

std::string text_of(const BenchResult& result) {
  std::string text = "Peaks:";
  for (const PeakRate& peak : result.peaks)
    text += fmt::format("{} {} {}", text.back() == ':' ? "" : ",", peak.name,
                        rate_text(peak.name, peak.per_second));
  std::vector<std::vector<std::string>> table{
      {"kernel", "rows", "columns", "k", "ms", "rate", "peak", "share", "rechecked"}};
  table.reserve(1 + result.kernels.size());
  for (const KernelRate& kernel : result.kernels) {
    table.push_back({kernel.name, with_commas(kernel.rows), with_commas(kernel.cols),
                     kernel.k > 0 ? with_commas(kernel.k) : "", fmt::format("{:.2f}", 1e3 * kernel.seconds),
                     rate_text(kernel.peak, kernel.per_second), kernel.peak,
                     fmt::format("{:.0f}%", 100 * kernel.share),
                     kernel.rechecked ? fmt::format("{:.2f}%", 100 * *kernel.rechecked) : ""});
  }
  return text + "\n\n" + aligned(table);
}

void run(const BenchArguments& arguments) {
  Session session("bench", arguments.run);
  BenchResult result;
  session.compute([&] { result = bench(session.context(), arguments.bench); });
  session.finish(
      result.device, [&] { return json_of(result); }, [&] { return text_of(result); });
}

}  // namespace

void add_bench(CLI::App& app) {
  const auto arguments = std::make_shared<BenchArguments>();
  CLI::App& command =
      *app.add_subcommand("bench", "Measure this machine's peak rates, and each kernel's share of them");
  command.add_option("--seconds", arguments->bench.seconds, "How long each measurement repeats (0.3)")
      ->type_name("X");
  add_count(command, "--rows", arguments->bench.most_rows, 256, "At most so many rows in any measurement");
  add_run_options(command, arguments->run, "");
  for (const char* unused : {"--output", "--seed"}) command.remove_option(command.get_option(unused));
  command.footer("Example:\n  botrys bench --device cpu --rows 20000 --seconds 0.01");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace botrys::cli
