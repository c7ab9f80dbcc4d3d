// Users' text and numbers, made fit for SVG and HTML.
#pragma once

#include <botrys/view.h>

#include <string>
#include <string_view>
#include <vector>

namespace botrys::plots {

/// Text that stays text in an element or an attribute. What XML forbids becomes a space or U+FFFD.
std::string escaped(std::string_view text);

/// In pixels. It errs on the wide side for Helvetica and Arial.
double text_width(std::string_view text, double size);

/// Cut in the middle, with an ellipsis, if it is wider.
std::string fitted(std::string_view text, double size, double width);

std::vector<std::string> wrapped(std::string_view text, double size, double width);

/// With the digits that tell apart values which are `step` apart.
std::string rounded(double value, double step);

/// "1,500 rows".
std::string amount(Index count, std::string_view noun);

/// "62%", and "0.3%" for a small share.
std::string percent(double share);

}  // namespace botrys::plots
