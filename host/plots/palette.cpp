#include "host/plots/palette.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

namespace botrys::plots {
namespace {

std::string blend(std::span<const unsigned> stops, double share) {
  const double place = std::clamp(share, 0.0, 1.0) * static_cast<double>(stops.size() - 1);
  const std::size_t low = std::min(static_cast<std::size_t>(place), stops.size() - 2);
  std::string colour = "#";
  for (const int shift : {16, 8, 0}) {
    const double level = std::lerp(stops[low] >> shift & 0xffU, stops[low + 1] >> shift & 0xffU,
                                   place - static_cast<double>(low));
    colour += fmt::format("{:02x}", std::lround(level));
  }
  return colour;
}

}  // namespace

// Okabe and Ito's without the yellow, and four more. Under simulated protanopia, deuteranopia and tritanopia
// (Machado et al. 2009), any two of these are at least 16 apart in CIELAB. Each of the others lies as far as
// it can from those before it: all are at least 24 apart, or 8 under those simulations.
std::string_view colour_of(Index style) {
  constexpr std::array<std::string_view, kColours> kPalette{
      "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#b66dff",
      "#661100", "#eedd88", "#490092", "#ff1166", "#77dd44", "#666622", "#aa0088", "#553366",
      "#ffaa99", "#225544", "#55dddd", "#990044", "#5555bb", "#559933", "#ff88ee", "#cc1122",
      "#996655", "#00cc77", "#cc8844", "#8877aa", "#774400", "#dd6677", "#9999ff", "#008888"};
  return style < 0 ? kGrey : kPalette.at(style % kColours);
}

std::string shape_of(Index style, double radius) {
  switch (std::max<Index>(style, 0) % kShapes) {
    case 0:
      return fmt::format("m-{0:.2g} 0a{0:.2g} {0:.2g} 0 1 0 {1:.2g} 0a{0:.2g} {0:.2g} 0 1 0-{1:.2g} 0",
                         radius, 2 * radius);
    case 1:
      return fmt::format("m0-{0:.2g}l{0:.2g} {1:.2g}h-{2:.2g}z", 1.25 * radius, 2.1 * radius, 2.5 * radius);
    case 2: return fmt::format("m-{0:.2g}-{0:.2g}h{1:.2g}v{1:.2g}h-{1:.2g}z", 0.9 * radius, 1.8 * radius);
    case 3: return fmt::format("m0-{0:.2g}l{0:.2g} {0:.2g}-{0:.2g} {0:.2g}-{0:.2g}-{0:.2g}z", 1.3 * radius);
    default:
      return fmt::format("m0 {0:.2g}l{0:.2g}-{1:.2g}h-{2:.2g}z", 1.25 * radius, 2.1 * radius, 2.5 * radius);
  }
}

std::string sequential_colour(double share) {
  return blend(std::array{0xfff7d6U, 0xb5dbb5U, 0x4fa9b8U, 0x2a5fa5U, 0x101d4fU}, share);
}

std::string diverging_colour(double share) {
  return blend(std::array{0x5c9fd6U, 0xf7f7f7U, 0xe8913aU}, (share + 1) / 2);
}

}  // namespace botrys::plots
