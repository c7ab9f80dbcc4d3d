#include "host/prepare/categories.h"

#include <botrys/error.h>
#include <fmt/format.h>

#include <atomic>
#include <unordered_map>
#include <utility>

#include "host/io/cell.h"
#include "host/text.h"

namespace botrys {
namespace {

class Dictionary {
 public:
  Label code(std::string_view text) {
    const auto found = codes_.find(text);
    if (found != codes_.end()) return found->second;
    words.emplace_back(text);
    return codes_[words.back()] = static_cast<Label>(words.size() - 1);
  }

  std::vector<std::string> words;

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  std::unordered_map<std::string, Label, Hash, std::equal_to<>> codes_;
};

Index estimate_word_bytes(std::span<const std::string> words, Index copy_count) {
  Index bytes = 0;
  for (const std::string& word : words)
    bytes += Index{sizeof(std::string)} + 8 + (word.size() < 16 ? 0 : std::ssize(word) + 16);
  return copy_count * bytes;
}

// Fills in the names, and returns each word's code.
std::vector<Label> sort_words(const Table& table, Index column, const std::vector<std::string>& words,
                              Categories& categories) {
  const bool among_numbers = table.columns()[column].content == Column::Content::numbers;
  std::vector<Label> order, codes(words.size(), -1);
  std::vector<double> values(words.size());
  const char decimal = table.decimal();
  bool are_all_numbers = true;
  categories.numeric = true;
  for (Label i = 0; i < std::ssize(words); ++i) {
    if (table.is_missing(words[i], among_numbers)) continue;
    order.push_back(i);
    values[i] = are_all_numbers ? parse_number(words[i], decimal).value_or(NAN) : NAN;
    are_all_numbers = !std::isnan(values[i]);
    categories.numeric = categories.numeric && parse_canonical_number(words[i], decimal);
  }
  const auto get_key = [&](Label i) {
    return are_all_numbers ? strip_zero_fraction(words[i], decimal) : std::string_view(words[i]);
  };
  std::ranges::sort(order, [&](Label a, Label b) {
    if (are_all_numbers && values[a] != values[b]) return values[a] < values[b];
    return get_key(a) != get_key(b) ? get_key(a) < get_key(b) : words[a] < words[b];
  });
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (i == 0 || get_key(order[i - 1]) != get_key(order[i])) categories.names.push_back(words[order[i]]);
    codes[order[i]] = static_cast<Label>(categories.names.size() - 1);
  }
  return codes;
}

}  // namespace

std::vector<Categories> read_categories(Runtime& runtime, const Table& table,
                                        std::span<const Index> columns) {
  const Index rows = table.rows(), count = std::ssize(columns), grain = 16384;
  std::vector<Categories> result(count);
  if (count == 0) return result;
  // The codes, and for text the index of the rows. Words add to it as they are found.
  std::atomic<Index> used_bytes = 0;
  const auto reserve_bytes = [&](Index bytes) {
    runtime.require_memory(used_bytes += bytes, "coding the categories");
  };
  reserve_bytes(rows * (4 * count + (table.delimiter() != 0 ? 8 : 0)));
  for (Categories& categories : result) categories.codes.resize(rows);
  std::vector<std::vector<std::string>> piece_words(kernels::ceil_div(rows, grain) * count);
  runtime.pool().parallel_for(rows, grain, [&](Index begin, Index end, int) {
    std::vector<Dictionary> dictionaries(count);
    RowText text;
    for (Index r = begin; r < end; ++r) {
      table.text(r, text);
      for (Index i = 0; i < count; ++i) result[i].codes[r] = dictionaries[i].code(text.cells[columns[i]]);
    }
    table.release(begin, end);
    for (Index i = 0; i < count; ++i) {
      reserve_bytes(estimate_word_bytes(dictionaries[i].words, 1));
      piece_words[begin / grain * count + i] = std::move(dictionaries[i].words);
    }
  });
  runtime.pool().parallel_for(count, 1, [&](Index i, Index, int) {
    Dictionary all;
    std::vector<Label>& codes = result[i].codes;
    for (Index begin = 0; begin < rows; begin += grain) {
      std::vector<Label> merged;
      const std::size_t known_count = all.words.size();
      for (const std::string& word : std::exchange(piece_words[begin / grain * count + i], {}))
        merged.push_back(all.code(word));
      reserve_bytes(estimate_word_bytes(std::span(all.words).subspan(known_count),
                                        5));  // With the hash table and the names.
      for (Index r = begin; r < std::min(rows, begin + grain); ++r) codes[r] = merged[codes[r]];
      if (std::ssize(all.words) <= kMaxCategories) continue;
      throw InputError(fmt::format("{}: the column {} is past the limit of 10,000,000 categories",
                                   table.source(), quote(table.columns()[columns[i]].name)));
    }
    const std::vector<Label> sorted = sort_words(table, columns[i], all.words, result[i]);
    for (Label& code : codes) code = sorted[code];
  });
  return result;
}

}  // namespace botrys
