// The reference, as a man page or as Markdown, made from the commands' own definitions.
#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

std::string replaced(std::string text, std::initializer_list<std::pair<const char*, const char*>> changes) {
  for (const auto& [from, to] : changes) text = CLI::detail::find_and_replace(text, from, to);
  return text;
}

struct Entry {
  std::string usage, help;
  auto operator<=>(const Entry& other) const {
    return std::tie(usage, help) <=> std::tie(other.usage, other.help);
  }
  bool operator==(const Entry&) const = default;
};

struct Section {
  std::string heading, lead, usage;
  std::vector<Entry> entries;
  std::vector<std::string> examples;
};

Entry entry_of(const CLI::Option& option) {
  const std::string value =
      option.get_positional() || option.get_expected_max() == 0 ? "" : " " + option.get_type_name();
  const std::string name =
      option.get_positional()
          ? option.get_name() + (option.get_type_name().empty() ? "" : ": " + option.get_type_name())
          : replaced(option.get_name(false, true), {{",", ", "}});
  return {name + value, replaced(option.get_description(), {{"\n", " "}})};
}

// An option that at least half of the commands have is described once, in its group.
std::vector<Section> sections_of(const CLI::App& app) {
  const std::vector<const CLI::App*> commands = app.get_subcommands({});
  std::map<Entry, std::size_t> uses;
  for (const CLI::App* command : commands) {
    for (const CLI::Option* option : command->get_options()) ++uses[entry_of(*option)];
  }
  std::vector<Section> sections, shared;
  for (const CLI::App* command : commands) {
    Section section{
        command->get_name(), command->get_description() + ".", "botrys " + command->get_name(), {}, {}};
    std::vector<std::string> groups;
    for (const CLI::Option* option : command->get_options()) {
      const Entry entry = entry_of(*option);
      if (option->get_positional())
        section.usage += option->get_required() ? " " + option->get_name() : " [" + option->get_name() + "]";
      if (option == command->get_help_ptr()) continue;
      if (option->get_group() == "Options" || 2 * uses[entry] < commands.size()) {
        section.entries.push_back(entry);
        continue;
      }
      if (std::ranges::count(groups, option->get_group()) == 0) groups.push_back(option->get_group());
      auto group = std::ranges::find(shared, option->get_group(), &Section::heading);
      if (group == shared.end()) group = shared.insert(group, {option->get_group(), "", "", {}, {}});
      if (std::ranges::count(group->entries, entry) == 0) group->entries.push_back(entry);
    }
    if (!section.entries.empty() || !groups.empty()) section.usage += " [options]";
    if (!groups.empty())
      section.lead += fmt::format(" See also the shared options: {}.", fmt::join(groups, "; "));
    for (const std::string& line : CLI::detail::split(command->get_footer(), '\n')) {
      if (line.starts_with("  ")) section.examples.push_back(line.substr(2));
    }
    sections.push_back(section);
  }
  sections.insert(sections.end(), shared.begin(), shared.end());
  return sections;
}

constexpr std::string_view kConventions =
    "A run prints its summary on standard output, and notices and errors on standard error. The exit code is "
    "0 when done, 1 for bad input or a "
    "failed run, and 2 for bad usage. Rows and clusters count from 0. Defaults are in brackets.";

std::string as_markdown(const std::vector<Section>& sections) {
  std::string text = fmt::format(
      "# Reference\n\n{}\n`botrys manual --format markdown` writes this page. The examples run in the folder "
      "`examples`.\n",
      kConventions);
  for (const Section& section : sections) {
    text += fmt::format("\n## {}\n\n", section.heading);
    if (!section.usage.empty()) text += fmt::format("`{}`\n\n{}\n\n", section.usage, section.lead);
    if (!section.entries.empty()) text += "| Option | Meaning |\n|---|---|\n";
    for (const Entry& entry : section.entries)
      text += fmt::format("| `{}` | {} |\n", replaced(entry.usage, {{"|", "\\|"}}), entry.help);
    for (const std::string& example : section.examples)
      text += fmt::format("{}    {}\n", &example == section.examples.data() ? "\n" : "", example);
  }
  return text;
}

std::string as_man_page(const CLI::App& app, const std::vector<Section>& sections) {
  const auto roff = [](const std::string& text) {
    return "\\&" + replaced(text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}});
  };
  std::string text = fmt::format(
      ".TH BOTRYS 1 \"\" \"botrys {}\"\n.SH NAME\nbotrys \\- {}\n.SH SYNOPSIS\n.B botrys\n.I COMMAND "
      "INPUT\n[options]\n.SH DESCRIPTION\n{}\n.SH COMMANDS\n",
      version(), app.get_description(), kConventions);
  for (bool shared = false; const Section& section : sections) {
    if (section.usage.empty() && !std::exchange(shared, true)) text += ".SH SHARED OPTIONS\n";
    text += fmt::format(".SS {}\n{}\n", roff(shared ? section.heading : section.usage), roff(section.lead));
    for (const Entry& entry : section.entries)
      text += fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(entry.usage), roff(entry.help));
    for (const std::string& example : section.examples)
      text += fmt::format("{}{}\n.br\n", &example == section.examples.data() ? ".PP\n" : "", roff(example));
  }
  return text +
         ".SH ENVIRONMENT\n.TP\n.B BOTRYS_SIMD\nKeeps the CPU kernels to one of the targets that botrys "
         "devices lists.\n";
}

}  // namespace

void add_manual(CLI::App& app) {
  const auto markdown = std::make_shared<bool>(false);
  CLI::App& command = *app.add_subcommand("manual", "Print the reference for all commands");
  add_choice(command, "--format", *markdown, {{"man", false}, {"markdown", true}},
             "A man page, or Markdown (man)");
  command.footer("Example:\n  botrys manual > botrys.1");
  command.callback([&app, markdown] {
    print_result(*markdown ? as_markdown(sections_of(app)) : as_man_page(app, sections_of(app)));
  });
}

}  // namespace botrys::cli
