#include <fmt/ranges.h>

#include "cli/commands.h"
#include "cli/session.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

std::string describe(const DeviceInfo& device) {
  if (device.model.empty()) return fmt::format("{}: no GPU is usable: {}\n", device.name, device.problem);
  return fmt::format("{}: {}, {} {}, {}, {}{}\n", device.name, device.model, device.processors,
                     device.name == "cpu" ? "threads" : "multiprocessors", format_bytes(device.memory),
                     fmt::join(device.features, " "),
                     device.problem.empty() ? "" : "; not usable: " + device.problem);
}

void run(bool as_json) {
  Json json = json_summary("devices");
  std::string text;
  for (const DeviceInfo& device : list_devices(Context())) {
    text += describe(device);
    json["devices"].push_back({{"name", device.name},
                               {"usable", device.problem.empty()},
                               {"reason", device.problem},
                               {"model", device.model},
                               {"features", device.features},
                               {"processors", device.processors},
                               {"memory", device.memory}});
  }
  as_json ? print_json(json) : print_result(text);
}

}  // namespace

void add_devices(CLI::App& app) {
  const auto as_json = std::make_shared<bool>(false);
  CLI::App& command =
      *app.add_subcommand("devices", "List the CPU's features and the GPUs, or why none is usable");
  command.add_flag("--json", *as_json, "Print the list as one JSON object");
  command.footer("Example:\n  botrys devices --json");
  command.callback([as_json] { run(*as_json); });
}

}  // namespace botrys::cli
