#include <botrys/error.h>
#include <botrys/gmm.h>

#include <array>

#include "host/text.h"

namespace botrys {
namespace {

constexpr std::array<std::string_view, 16> kNames{"eii", "vii", "eei", "vei", "evi", "vvi", "eee", "vee",
                                                  "eve", "vve", "eev", "vev", "evv", "vvv", "e",   "v"};

constexpr auto kFamilies = [] {
  std::array<Family, 14> families;
  const auto capital = [](char letter) { return static_cast<char>(letter - 'a' + 'A'); };
  for (std::size_t i = 0; i < families.size(); ++i)
    families[i] = {capital(kNames[i][0]), capital(kNames[i][1]), capital(kNames[i][2])};
  return families;
}();

}  // namespace

Family Family::parse(std::string_view text) {
  const Choice choice = parse_choice(text, kNames, "model");
  if (choice.argument) throw UsageError("a model's name takes no argument");
  return kFamilies[choice.index % kFamilies.size()];
}

std::span<const Family> Family::all() { return kFamilies; }

std::string Family::name(Index cols) const {
  return cols == 1 ? std::string{volume} : std::string{volume, shape, orientation};
}

Index Family::parameters(Index k, Index cols) const {
  const auto copies = [&](char letter) { return letter == 'V' ? k : letter == 'E' ? 1 : 0; };
  return k - 1 + k * cols + copies(volume) + copies(shape) * (cols - 1) +
         copies(orientation) * cols * (cols - 1) / 2;
}

}  // namespace botrys
