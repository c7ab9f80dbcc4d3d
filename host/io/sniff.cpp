#include "host/io/sniff.h"

#include <botrys/error.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "host/io/cell.h"
#include "host/io/tables.h"

namespace botrys {
namespace {

constexpr std::size_t kSampleRecords = 200, kSampleBytes = 1 << 18, kFewestRecords = 4;

struct Candidate {
  Opening opening;
  Index counted = 0, agreeing = 0;  // Records that have a say, and those of the usual width.
};

Candidate sample(std::string_view text, Index begin, Dialect dialect) {
  Candidate candidate{{dialect, {}, 0}};
  std::vector<Record>& records = candidate.opening.records;
  std::map<Index, Index> widths;
  std::size_t counted = 0, bytes = 0;
  for (Index at = begin; at < std::ssize(text) && counted < kSampleRecords &&
                         (bytes < kSampleBytes || counted < kFewestRecords);) {
    const std::string_view rest = text.substr(at, kMaxRecordBytes + 1);
    FieldReader reader(rest.data(), rest.data() + rest.size(), dialect);
    Record record{at, 0, {}};
    while (!reader.done()) {
      const Field field = reader.next();
      if (record.size() <= kMaxColumns + 1) record.fields.push_back(field);
    }
    at = record.end = reader.position() - text.data();
    if (is_blank(text.substr(record.begin, at - record.begin), dialect)) continue;
    // Any number of comments may come first, and they have no say.
    if (counted > 0 || !record.is_comment() || records.size() >= 100 * kSampleRecords) {
      candidate.counted = static_cast<Index>(++counted);
      bytes += static_cast<std::size_t>(at - record.begin);
      // In a tie the wider wins: a title or a cut row is narrower than the table.
      const std::pair<Index, Index> votes{++widths[record.size()], record.size()};
      std::tie(candidate.agreeing, candidate.opening.width) =
          std::max(votes, {candidate.agreeing, candidate.opening.width});
    }
    records.push_back(std::move(record));
  }
  return candidate;
}

template <class Test>
double share_of_fields(const Opening& opening, const Test& test) {
  double passed = 0, total = 0;
  for (const Record& record : opening.records) {
    if (record.size() != opening.width) continue;
    passed += static_cast<double>(std::count_if(record.fields.begin(), record.fields.end(), test));
    total += static_cast<double>(record.size());
  }
  return total > 0 ? passed / total : 0;
}

// Of the delimiters that give about as many records of one width as any, one that fits every
// record, and then the one that gives most numbers.
Opening choose(std::string_view text, Index begin, char newline, const ReadOptions& options) {
  std::vector<Candidate> candidates;
  for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
    if (options.decimal == delimiter) continue;
    Candidate candidate = sample(text, begin, {delimiter, newline});
    if (candidate.opening.width > 1) candidates.push_back(std::move(candidate));
  }
  // Spaces separate fields only if nothing else does: with them, the other delimiter must be a decimal comma.
  if (candidates.size() > 1 && candidates.back().opening.dialect.delimiter == ' ') {
    const char other = candidates.front().opening.dialect.delimiter;
    const auto splits = [&](const Field& f) {
      return f.text.find(other) != std::string_view::npos && !looks_numeric(f.text);
    };
    if (other != ',' || share_of_fields(candidates.back().opening, splits) > 0) candidates.pop_back();
  }
  if (candidates.empty()) return sample(text, begin, {options.decimal == ',' ? ';' : ',', newline}).opening;

  Index most = 0;
  for (const Candidate& candidate : candidates) most = std::max(most, candidate.agreeing);
  const auto merit = [&](const Candidate& candidate) {
    const bool close = candidate.agreeing + 2 >= most;
    const double numeric =
        close ? share_of_fields(candidate.opening, [](const Field& f) { return looks_numeric(f.text); }) : -1;
    return std::tuple(close && candidate.agreeing == candidate.counted, numeric, candidate.agreeing);
  };
  return std::move(std::max_element(candidates.begin(), candidates.end(), [&](auto& a, auto& b) {
                     return merit(a) < merit(b);
                   })->opening);
}

}  // namespace

Index Record::filled() const {
  return fields.rend() -
         std::find_if(fields.rbegin(), fields.rend(), [](const Field& f) { return !f.text.empty(); });
}

bool Record::is_comment() const {
  const std::string_view text = fields[0].text;
  const bool has_number =
      std::any_of(fields.begin(), fields.end(), [](const Field& f) { return looks_numeric(f.text); });
  return !fields[0].quoted && text.starts_with('#') &&
         (text.size() == 1 || text[1] == ' ' || text[1] == '#' || !has_number);
}

Opening sniff(std::string_view text, const ReadOptions& options, const std::string& source) {
  const std::string_view head = text.substr(0, kMaxRecordBytes);
  if (head.substr(0, kSampleBytes).find('\0') != std::string_view::npos) {
    throw InputError(fmt::format(
        "{} has NUL bytes, which UTF-8 text does not; if it is UTF-16, give --encoding UTF-16", source));
  }
  const std::size_t carriage = head.substr(0, head.find('\n')).find('\r');
  const bool old_mac = carriage != std::string_view::npos &&
                       head.substr(carriage, kSampleBytes).find('\n') == std::string_view::npos;
  const char newline = old_mac ? '\r' : '\n';

  std::size_t begin = text.starts_with("\xef\xbb\xbf") ? 3 : 0;
  const auto skip_line = [&] { begin = std::min(text.find(newline, begin), text.size() - 1) + 1; };
  for (Index line = 0; line < options.skip.value_or(0) && begin < text.size(); ++line) skip_line();
  std::optional<char> delimiter = options.delimiter;
  if (const std::string_view line = text.substr(begin, 6);
      line.size() == 6 && line.starts_with("sep=") && (line[5] == '\r' || line[5] == '\n')) {
    delimiter = delimiter.value_or(line[4]);
    skip_line();
  }
  const auto offset = static_cast<Index>(begin);
  Opening opening = delimiter ? sample(text, offset, {*delimiter, newline}).opening
                              : choose(text, offset, newline, options);
  opening.begin = offset;
  if (opening.width == 0) throw InputError(fmt::format("{} is empty: it has 0 rows", source));
  for (const Record& record : opening.records) {
    const bool too_long = record.end - record.begin > static_cast<Index>(kMaxRecordBytes);
    if (!too_long && record.size() <= kMaxColumns) continue;
    throw InputError(fmt::format("{}, line {}: the line is past the limit of {}", source,
                                 line_at(text, record.begin, opening.dialect),
                                 too_long ? "64 MiB" : "1,000,000 columns"));
  }
  return opening;
}

}  // namespace botrys
