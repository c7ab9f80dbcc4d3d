#include "host/io/npy_format.h"

#include <botrys/error.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <vector>

#include "host/text.h"

namespace botrys {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';

std::string_view without_leading(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

// The rest of the header's dictionary from the value of `key` on; empty if the key is missing.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
  const std::size_t at = dictionary.find(key);
  return at == std::string_view::npos
             ? ""
             : without_leading(
                   dictionary.substr(at + key.size() + (at + key.size() < dictionary.size() ? 1 : 0)), ": ");
}

void parse_type(std::string_view value, NpyHeader& header) {
  if (value.starts_with('[')) throw InputError("it is a structured array; save a plain array of numbers");
  if (value.size() < 2) throw InputError("its header is damaged");
  const std::string_view type = value.substr(1, value.find(value[0], 1) - 1);
  const std::string_view bare = without_leading(type, "<>|=");
  constexpr std::array<std::string_view, 13> kReal{"f2", "f4", "f8", "f16", "i1", "i2", "i4",
                                                   "i8", "u1", "u2", "u4",  "u8", "b1"};
  // ml_dtypes saves bfloat16 as "<V2". NumPy writes its opaque two-byte type without a byte order.
  if (type != "<V2" && std::find(kReal.begin(), kReal.end(), bare) == kReal.end()) {
    throw InputError(fmt::format("its type {} is not a type of real numbers", quote(type)));
  }
  header.kind = bare[0];
  header.item_bytes = bare == "f16" ? 16 : bare[1] - '0';
  header.swapped = (type[0] == '<' || type[0] == '>') && type[0] != kNativeOrder;
}

void parse_shape(std::string_view value, NpyHeader& header) {
  if (!value.starts_with('(')) throw InputError("its header is damaged");
  std::vector<Index> shape;
  for (value = without_leading(value, "( "); !value.starts_with(')');) {
    const auto [stop, error] =
        std::from_chars(value.data(), value.data() + value.size(), shape.emplace_back());
    if (error != std::errc() || shape.back() < 0) throw InputError("its header is damaged");
    value = without_leading(value.substr(static_cast<std::size_t>(stop - value.data())), "L, ");
  }
  if (shape.empty() || shape.size() > 2) {
    throw InputError(fmt::format("it has {} dimensions; save a 1-D or 2-D array", shape.size()));
  }
  header.rows = shape[0];
  header.cols = shape.size() == 2 ? shape[1] : 1;
}

NpyHeader parse(std::string_view bytes) {
  if (!is_npy(bytes)) throw InputError("it does not begin as a .npy file does");
  if (bytes.size() < 12) throw InputError("it is truncated within its header");
  const int version = static_cast<unsigned char>(bytes[6]);
  if (version < 1 || version > 3) throw InputError(fmt::format("its format version {} is unknown", version));
  const std::size_t start = version == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t i = start; i-- > 8;) length = length << 8 | static_cast<unsigned char>(bytes[i]);
  if (bytes.size() < start + length) throw InputError("it is truncated within its header");

  const std::string_view dictionary = bytes.substr(start, length);
  NpyHeader header;
  header.data_offset = static_cast<Index>(start + length);
  parse_type(value_of(dictionary, "descr"), header);
  parse_shape(value_of(dictionary, "shape"), header);
  const std::string_view order = value_of(dictionary, "fortran_order");
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False")) throw InputError("its header is damaged");

  const double needed = static_cast<double>(header.rows) * static_cast<double>(header.cols) *
                        static_cast<double>(header.item_bytes);
  const auto present = static_cast<double>(std::ssize(bytes) - header.data_offset);
  if (needed != present) {
    throw InputError(fmt::format("it {}: {} x {} values take {:.0f} bytes, and it holds {:.0f}",
                                 needed > present ? "is truncated" : "has data after its array", header.rows,
                                 header.cols, needed, present));
  }
  return header;
}

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(kMagic); }

NpyHeader parse_npy_header(std::string_view bytes, const std::string& source) {
  try {
    return parse(bytes);
  } catch (const InputError& error) {
    throw InputError(fmt::format("cannot read {}: {}", source, error.what()));
  }
}

std::string format_npy_header(std::string_view type, std::span<const Index> shape) {
  std::string dictionary =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", kNativeOrder, type,
                  fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  constexpr std::size_t kPrefix = 10, kAlignment = 64;
  dictionary.append(kAlignment - 1 - (kPrefix + dictionary.size()) % kAlignment, ' ').push_back('\n');
  return std::string(kMagic) + '\1' + '\0' + static_cast<char>(dictionary.size()) + '\0' + dictionary;
}

}  // namespace botrys
