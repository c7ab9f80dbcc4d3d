// Colours that readers with any common colour blindness can tell apart, and shapes to go with them.
#pragma once

#include <botrys/view.h>

#include <string>
#include <string_view>

namespace botrys::plots {

/// The two counts have no common factor, so no pair repeats among the styles that a legend can list.
inline constexpr Index kColours = 32, kShapes = 5, kStyles = 40;

/// Past so many, colour alone does not tell clusters apart for every reader.
inline constexpr Index kSafeColours = 11;

inline constexpr std::string_view kInk = "#222", kFaintInk = "#555", kGrid = "#e4e4e4", kGrey = "#999";

/// A negative style is grey.
std::string_view colour_of(Index style);

/// A marker's path, which goes on from a move to its centre.
std::string shape_of(Index style, double radius);

/// From light at 0 to dark at 1.
std::string sequential_colour(double share);

/// From blue at -1 through white to orange at 1. Dark text is legible on all of it.
std::string diverging_colour(double share);

}  // namespace botrys::plots
