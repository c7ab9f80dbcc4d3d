// Shell completion, made from the commands' own definitions.
#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

enum class Shell { bash, zsh, fish };

std::vector<std::string> names_of(const CLI::Option& option) {
  return option.get_positional() ? std::vector<std::string>()
                                 : CLI::detail::split(option.get_name(false, true), ',');
}

// From a type such as a|b|FILE, or else from a description such as "Draw a, b or c". Empty if it has no list.
std::string choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name(), name = option.get_name();
  const bool described =
      name == "--plot" || name == "--metric" || name == "--linkage" || name == "--standardize";
  std::string text = described                             ? option.get_description()
                     : type.find('|') != std::string::npos ? type
                                                           : "",
              choices;
  if (text.starts_with("As in")) return "";
  text = text.substr(0, text.find(';'));
  std::ranges::replace_if(
      text, [](char c) { return c == '|' || c == ',' || c == '\n'; }, ' ');
  for (const std::string& word : CLI::detail::split(text, ' ')) {
    if (word.empty() || word == "or" || word == "(the" || word == "default)" ||
        std::isupper(static_cast<unsigned char>(word[0])) != 0)
      continue;
    choices +=
        word.substr(0, std::min(word.find('['),
                                word.find(':') == std::string::npos ? word.size() : word.find(':') + 1)) +
        (name == "--plot" ? "= " : " ");
  }
  return CLI::detail::trim_copy(choices);
}

std::string for_bash(const CLI::App& app) {
  std::string commands, values, options;
  for (const CLI::App* command : app.get_subcommands({})) {
    commands += command->get_name() + " ";
    std::string all, first;
    for (const CLI::Option* option : command->get_options()) {
      if (option->get_positional()) first += choices_of(*option);
      for (const std::string& name : names_of(*option)) {
        all += name + " ";
        if (!choices_of(*option).empty())
          values +=
              fmt::format("    '{} {}') words='{}' ;;\n", command->get_name(), name, choices_of(*option));
      }
    }
    if (!first.empty()) values += fmt::format("    '{0} {0}') words='{1}' ;;\n", command->get_name(), first);
    options += fmt::format("    {}) words='{}' ;;\n", command->get_name(), all);
  }
  return fmt::format(R"sh(_botrys() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  ((COMP_CWORD > 1)) || words='{}--help --version'
  case "${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD - 1]}}" in
{}  esac
  [[ $word != -* ]] || case ${{COMP_WORDS[1]}} in
{}  esac
  COMPREPLY=($(compgen -W "$words" -- "$word"))
  [[ ${{COMPREPLY[0]}} != *[=:] ]] || compopt -o nospace 2>/dev/null
  return 0
}}
complete -o default -F _botrys botrys
)sh",
                     commands, values, options);
}

std::string for_fish(const CLI::App& app) {
  const auto quoted = [](const std::string& text) {
    return "'" + CLI::detail::find_and_replace(text.substr(0, text.find('\n')), "'", "\\'") + "'";
  };
  std::string script;
  for (const CLI::App* command : app.get_subcommands({})) {
    script += fmt::format("complete -c botrys -n __fish_use_subcommand -f -a {} -d {}\n", command->get_name(),
                          quoted(command->get_description()));
    for (const CLI::Option* option : command->get_options()) {
      const std::string choices = choices_of(*option);
      if (option->get_positional() && choices.empty()) continue;
      script += fmt::format("complete -c botrys -n '__fish_seen_subcommand_from {}'", command->get_name());
      for (const std::string& name : names_of(*option))
        script += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      script += fmt::format("{} -d {}\n",
                            !choices.empty()                 ? " -x -a " + quoted(choices)
                            : option->get_expected_max() > 0 ? " -r"
                                                             : "",
                            quoted(option->get_description()));
    }
  }
  return script;
}

}  // namespace

void add_completion(CLI::App& app) {
  const auto shell = std::make_shared<Shell>();
  CLI::App& command =
      *app.add_subcommand("completion", "Print a script that completes commands and options in a shell");
  add_choice(command, "SHELL", *shell, {{"bash", Shell::bash}, {"zsh", Shell::zsh}, {"fish", Shell::fish}},
             "Source the script when this shell starts")
      ->required();
  command.footer("Example:\n  botrys completion bash > botrys.bash");
  command.callback([&app, shell] {
    const std::string prelude = *shell == Shell::zsh
                                    ? "(( $+functions[compdef] )) || { autoload -U compinit && compinit -i; "
                                      "}\nautoload -U +X bashcompinit && bashcompinit\n"
                                    : "";
    print_result(*shell == Shell::fish ? for_fish(app) : prelude + for_bash(app));
  });
}

}  // namespace botrys::cli
