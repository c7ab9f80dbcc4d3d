#include <fmt/format.h>
#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "tests/support/backends.h"
#include "tests/support/reading.h"

namespace botrys::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string refusal(std::string_view text, const ReadOptions& read = {}, const SelectOptions& choice = {}) {
  return error_of([&] { Reading(text, read, choice); });
}

TEST(TextInput, FilesAsPeopleSaveThemGiveTheSameTable) {
  for (const char* text : {
           "a,b\n1.5,2\n-3,4.25\n5,6\n",
           "a,b\r\n1.5,2\r\n-3,4.25\r\n5,6",
           "a,b\r1.5,2\r-3,4.25\r5,6\r",
           "\xef\xbb\xbf\"a\",\"b\"\n\"1.5\",\"2\"\n\"-3\",\"4.25\"\n\"5\",\"6\"\n",
           "a;b\n1,5;2\n-3;4,25\n5;6\n",
           "a,b\n\"1,5\",2\n-3,\"4,25\"\n5,6\n",
           "a\tb\n1.5\t2\n-3\t4.25\n5\t6\n",
           "a|b\n1.5|2\n-3|4.25\n5|6\n",
           "    a     b\n  1.5     2\n   -3  4.25 \n    5     6\n",
           "name,a,b\nx,1.5,2\ny,-3,4.25\nz,5,6\nTotal,3.5,12.25\n",
           "a b\n1,5 2\n-3 4,25\n5,0 6\n",
           "a, b\n 1.5 , 2\n-3, 4.25\n+5, 6e0\n",
           "a,b,\n1.5,2,\n-3,4.25,\n5,6,\n",
           "a,b\n1.5,2,\n-3,4.25,\n5,6,\n",
           "\n\na,b\n\n1.5,2\n,\n-3,4.25\n  \n5,6\n\n\n",
           "sep=;\na;b\n1.5;2\n-3;4.25\n5;6\n",
           "Quarterly figures\n\na,b\n1.5,2\n-3,4.25\n5,6\n",
           "Quarterly figures,\nExported 2026-01-02,\n,\na,b\n1.5,2\n-3,4.25\n5,6\n",
           "Sales, by region, 2026\na;b\n1,5;2\n-3;4,25\n5;6\n",
           "Two words\na b\n1.5 2\n-3 4.25\n5 6\n",
           "# made by a script, today\n# version 2\na,b\n1.5,2\n-3,4.25\n5,6\n",
           "# a,b\n1.5,2\n-3,4.25\n5,6\n",
           "# a b\n1.5D+00 2\n\u22123 4.25\n5 6\n",
           "\"\",\"a\",\"b\"\n\"1\",1.5,2\n\"2\",-3,4.25\n\"3\",5,6\n",
           "\"a\" \"b\"\n\"1\" 1.5 2\n\"2\" -3 4.25\n\"3\" 5 6\n",
           "customer_id,a,note,b\n7,1.5,\"x,\n\"\"y\"\"\",2\n8,-3,5\" disk,4.25\n9,5,,6\n",
       }) {
    SCOPED_TRACE(text);
    const Reading reading(text);
    EXPECT_THAT(reading.data.names, ElementsAre("a", "b"));
    EXPECT_THAT(reading.values(), ElementsAre(1.5, 2, -3, 4.25, 5, 6));
  }
}

TEST(TextInput, WithoutAHeaderTheColumnsAreNumbered) {
  const Reading reading("1,2\n3,4\n");
  EXPECT_THAT(reading.data.names, ElementsAre("x0", "x1"));
  EXPECT_THAT(reading.values(), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(Reading("5\n6\n").values(), ElementsAre(5, 6));
  EXPECT_THAT(Reading("body mass\n5\n6\n").data.names, ElementsAre("body mass"));
  EXPECT_THAT(Reading("1.5,red\n2,blue\n3,red\n").values(), ElementsAre(1.5, 2, 3));
  EXPECT_THAT(Reading("0,1\n0.5,1.5\n2,3\n").values(), ElementsAre(0, 1, 0.5, 1.5, 2, 3));
}

TEST(TextInput, ALastRowNamedTotalStaysIfItIsNoSum) {
  EXPECT_THAT(Reading("firm,sales\nShell,380\nBP,240\nTotal,260\n").values(), ElementsAre(380, 240, 260));
}

TEST(TextInput, RowsAreNotTakenForTitles) {
  EXPECT_EQ(Reading("alice,,\nbob,3,4\ncy,5,6\n").data.rows_dropped(), 1);
  EXPECT_THAT(Reading("#ff0000,1,7\n#00ff00,3,4\n").values(), ElementsAre(1, 7, 3, 4));
  EXPECT_THAT(Reading("tags,a\n1;2;3,4\n2;3;4,5\n").values(), ElementsAre(4, 5));
  EXPECT_THAT(Reading("sample,Na\nx,1\ny,3\n").data.names, ElementsAre("Na"));
}

TEST(TextInput, NumbersCanNameColumns) {
  const std::string rows = "a,1.5,2.5\nb,2.5,1\nc,0.5,3\nd,1.25,2\ne,3.5,2.75\n";
  for (const std::string header : {"country,2020,2019\n", ",400,410\n", "\"s\",\"7\",\"3\"\n"}) {
    EXPECT_EQ(Reading(header + rows).data.table->rows(), 5) << header;
  }
  EXPECT_THAT(refusal("sample,400,410\n" + rows),
              HasSubstr("line 1: these numbers are unlike the rows below"));
  EXPECT_THAT(refusal("store,1,2\n" + rows), HasSubstr("--header"));
  EXPECT_THAT(Reading("0,1\n0.0,0.0\n3.0,4.0\n").values(), ElementsAre(0, 0, 3, 4));
  EXPECT_THAT(Reading(",0\n0,0.5\n1,0.25\n").values(), ElementsAre(0.5, 0.25));
  EXPECT_EQ(Reading("1990,2100\n1991,1800\n1992,1700\n").data.values.rows(), 3);
  EXPECT_THAT(Reading("country,2019,2020\nPeru,5,7\nChad,9,2\n").data.names, ElementsAre("2019", "2020"));
  EXPECT_THAT(Reading(",0,1\n0,0.5,0.25\n1,0.75,0.5\n").data.names, ElementsAre("0", "1"));
  EXPECT_THAT(Reading("0,1,2\n0.5,0.25,1\n0.75,0.5,2\n").data.names, ElementsAre("0", "1", "2"));
  EXPECT_THAT(Reading("7,3\n1,2\n", {.header = true}).data.names, ElementsAre("7", "3"));
}

TEST(TextInput, GroupedDigitsAreReadOnlyWhenTheMarkIsKnown) {
  EXPECT_THAT(Reading("a,b\n\"1,234.5\",1\n\"2,000\",2\n").values(), ElementsAre(1234.5, 1, 2000, 2));
  EXPECT_THAT(Reading("a;b\n1.234,5;1\n2.000;2\n").values(), ElementsAre(1234.5, 1, 2000, 2));
  const char* unsure = "a;b\n1,234;1\n2,000;2\n";
  EXPECT_THAT(refusal(unsure), HasSubstr("line 2, column 'a': the mark in '1,234' may be"));
  EXPECT_THAT(refusal("a;b\n1.200;950\n950;12.500\n"), HasSubstr("--decimal"));
  EXPECT_THAT(Reading(unsure, {.decimal = ','}).values(), ElementsAre(1.234, 1, 2, 2));
  EXPECT_THAT(refusal("a\n1,5\n2,5\n"), HasSubstr("--decimal"));
  EXPECT_THAT(Reading("a\n1,5\n2,5\n", {.decimal = ','}).values(), ElementsAre(1.5, 2.5));
}

TEST(TextInput, FaultsAreNamedWithTheirPlace) {
  EXPECT_THAT(refusal("a,b\n1,2\n\n3,4x\n5,6\n"), HasSubstr("line 4, column 'b': '4x' is not a number"));
  EXPECT_THAT(refusal("a,b\n1,2\n-inf,4\n"), HasSubstr("line 3, column 'a': '-inf' is infinite"));
  EXPECT_THAT(refusal("a,b\n1,2\n1e39,4\n", {}, {.precision = Precision::float32}), HasSubstr("32 bits"));
  EXPECT_THAT(refusal("a,b,c\n1,2,3\n4,5\n6,7,8\n"),
              HasSubstr("line 3: the row has 2 fields, but the header has 3"));
  EXPECT_THAT(refusal("a,b\n1,2\n4,5,6\n7,8\n"), HasSubstr("line 3: the row has 3 fields"));
  EXPECT_THAT(refusal("a,b\n1.5,2,3\n4.5,5,6\n"), HasSubstr("line 2: the row has 3 fields"));
  EXPECT_THAT(refusal("1,2\n3,4,5\n6,7,8\n"),
              HasSubstr("line 2: the row has 3 fields, but the first row has 2"));
  EXPECT_THAT(refusal("a,b,c\n1,2,3\n4,5,6\n7,8"), HasSubstr("truncated"));
  EXPECT_THAT(refusal("a,b\n1,2\n3,4\n5,\"6\n"), HasSubstr("line 4: a quote opens here and never closes"));
  EXPECT_THAT(refusal("1.5,2x,3\n4,5,6\n7,8,9\n"), HasSubstr("line 1: '2x' stands among numbers"));
  EXPECT_THAT(refusal("#DIV/0!,2\n4,5\n7,8\n"), HasSubstr("line 1: '#DIV/0!' stands among numbers"));
  EXPECT_THAT(refusal("a\n1.2x\n4\n7\n"), HasSubstr("line 2, column 'a'"));
  EXPECT_THAT(refusal("a,b\n"), HasSubstr("0 rows"));
  EXPECT_THAT(refusal(" \n\n"), HasSubstr("0 rows"));
  EXPECT_THAT(refusal("a,b\nx,y\nz,w\n"), HasSubstr("no column of numbers"));
  EXPECT_THAT(refusal("PK\3\4data"), HasSubstr("zip"));
}

TEST(TextInput, OtherEncodingsAreReadWhenNamed) {
  const char* latin =
      "gr\xf6\xdf"
      "e,b\n1,2\n";
  EXPECT_THAT(refusal(latin), HasSubstr("--encoding"));
  EXPECT_THAT(Reading(latin, {.encoding = "windows-1252"}).data.names, ElementsAre("größe", "b"));
  const std::string wide(
      "\xff\xfex\0\n\0"
      "7\0\n\0",
      10);
  EXPECT_THAT(refusal(wide), HasSubstr("--encoding UTF-16"));
  EXPECT_THAT(Reading(wide, {.encoding = "UTF-16"}).values(), ElementsAre(7));
}

TEST(TextInput, ColumnsAreChosenByName) {
  const char* text = "id,Age,w,city,income\n1,30,2,Oslo,10\n2,40,1,Rome,20\n";
  const Reading all(text);
  EXPECT_THAT(all.data.names, ElementsAre("Age", "w", "income"));
  EXPECT_THAT(all.notices,
              testing::AllOf(HasSubstr("identifier column: 'id'"), HasSubstr("text column: 'city'")));
  EXPECT_THAT(Reading(text, {}, {.columns = {"income", "age"}}).values(), ElementsAre(10, 30, 20, 40));
  const Reading weighted(text, {}, {.exclude = {"Age"}, .weights = "w"});
  EXPECT_THAT(weighted.data.names, ElementsAre("income"));
  EXPECT_THAT(weighted.data.weights, ElementsAre(2, 1));
  EXPECT_THAT(refusal(text, {}, {.columns = {"agee"}}), HasSubstr("no column 'agee'; it has 'id', 'Age'"));
  EXPECT_THAT(refusal(text, {}, {.columns = {"city"}}), HasSubstr("'Oslo' is not a number"));
  EXPECT_THAT(Reading("store_id,grid\n1,1\n1,2\n").data.names, ElementsAre("store_id", "grid"));
}

TEST(TextInput, MissingCellsFollowThePolicy) {
  const char* text = "a,b\n1,NA\n2,5\n,6\n9,nan\n4,10\n-999,9\n";
  const Reading dropped(text, {.na = {"-999"}});
  EXPECT_THAT(dropped.values(), ElementsAre(2, 5, 4, 10));
  EXPECT_THAT(dropped.data.kept, ElementsAre(1, 4));
  EXPECT_THAT(dropped.notices,
              testing::AllOf(HasSubstr("dropped 4 of 6 rows"), HasSubstr("line 2, column 'b'")));
  EXPECT_THAT(refusal(text, {}, {.missing = Missing::error}),
              HasSubstr("line 2, column 'b': the value is missing"));
  EXPECT_THAT(Reading(text, {.na = {"-999"}}, {.missing = Missing::mean}).values(),
              ElementsAre(1, 7.5, 2, 5, 4, 6, 9, 7.5, 4, 10, 4, 9));
  EXPECT_THAT(Reading(text, {.na = {"-999"}}, {.missing = Missing::median}).values(),
              ElementsAre(1, 7.5, 2, 5, 3, 6, 9, 7.5, 4, 10, 3, 9));
}

TEST(TextInput, QuotedLineBreaksMayStraddleThePiecesOfALargeFile) {
  std::string text = "a,note\n";
  std::vector<double> expected;
  for (int r = 0; r < 3000; ++r) {
    text += fmt::format("{},\"", r);
    for (int line = 0; line < r % 300; ++line) text += r % 2 == 0 ? "12,word\n" : "7,\"\"x\n";
    text += "end\"\n";
    expected.push_back(r);
  }
  EXPECT_EQ(Reading(text).values(), expected);
  EXPECT_THAT(refusal(text + "oops,x\n"),
              HasSubstr(fmt::format("line {},", std::count(text.begin(), text.end(), '\n') + 1)));
}

TEST(TextInput, ALinePastTheLimitIsRefused) {
  EXPECT_THAT(refusal("a,b\n1,2\n3," + std::string(65 << 20, '4')), HasSubstr("64 MiB"));
}

TEST(TextInput, DamagedFilesGiveATableOrAnError) {
  const std::string clean = "Title\n\"\",a,b,note\n1,1.5,2,\"x\"\"\ny\"\n2,-3,4.25,z\n3,5,6e1,\n4,NA,7,w\n";
  const std::string_view alphabet = ",;\t \"\n\r.-0159e#a\xff";
  std::mt19937 random(1);
  int read = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    std::string text = clean;
    for (unsigned edits = 1 + random() % 5; edits > 0; --edits) {
      text.replace(random() % text.size(), random() % 4, random() % 3, alphabet[random() % alphabet.size()]);
    }
    try {
      const Reading reading(text);
      EXPECT_THAT(reading.values(), testing::Each(testing::Truly([](double v) { return std::isfinite(v); })))
          << text;
      ++read;
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::Not(HasSubstr("\n"))) << text;
    }
  }
  EXPECT_GT(read, 100);
}

class TextNumbers : public OnBackend {};

TEST_P(TextNumbers, EqualThoseOfStrtod) {
  std::mt19937 random(2);
  const auto digits = [&](unsigned count) {
    std::string text;
    while (text.size() < count) text += static_cast<char>('0' + (random() % 4 == 0 ? 0 : random() % 10));
    return text;
  };
  std::string text = "a,b,c,d,e,f,g\n";
  std::vector<double> expected;
  for (int i = 1; i <= 7 * 6000; ++i) {
    const unsigned longest = i % 5 == 0 ? 36 : 12;
    std::string cell = (random() % 2 == 0 ? "-" : "") + digits(1 + random() % (i % 3 == 0 ? longest : 2));
    if (random() % 8 != 0) cell += "." + digits(random() % (i % 2 == 0 ? 20 : longest));
    if (random() % 16 == 0) cell += fmt::format("e{}", static_cast<int>(random() % 60) - 30);
    expected.push_back(std::strtod(cell.c_str(), nullptr));
    text += cell + (i % 7 != 0 ? "," : i % 2 == 0 ? "\n" : "\r\n");
  }
  EXPECT_EQ(Reading(text).values(), expected);
}

// The parser fits itself to the length of a file's numbers. Those near a tie are the hardest to round.
TEST_P(TextNumbers, EqualThoseOfStrtodInEveryFormat) {
  std::mt19937_64 random(3);
  for (const char* format :
       {"{:.0f}", "{:.2f}", "{:.8g}", "{:.15g}", "{:.17g}", "{:.18e}", "{:.22g}", "{:8.1f}"}) {
    for (const char* delimiter : {",", " "}) {
      std::string text;
      std::vector<double> expected;
      for (int i = 1; i <= 3 * 2000; ++i) {
        const double value = std::ldexp(static_cast<double>(static_cast<std::int64_t>(random())),
                                        static_cast<int>(random() % (i % 64 == 0 ? 90 : 20)) - 70);
        const long double tie = std::midpoint<long double>(value, std::nextafter(value, 0));
        const std::string cell = i % 500 == 0 ? "-0" : fmt::format(fmt::runtime(format), tie);
        expected.push_back(std::strtod(cell.c_str(), nullptr));
        text += cell + (i % 3 != 0 ? delimiter : "\n");
      }
      EXPECT_EQ(raw_bytes(Reading(text).values()), raw_bytes(expected)) << format;
      for (double& value : expected) value = static_cast<float>(value);
      EXPECT_EQ(Reading(text, {}, {.precision = Precision::float32}).values(), expected) << format;
    }
  }
}

// Choosing the columns in reverse keeps a file from the SIMD parser.
TEST_P(TextNumbers, OddCellsGiveWhatThePlainParserGives) {
  const std::array<std::string, 30> odd{
      "",      "NA",     " 1",     "1 ",   "+2",        "\"3\"",
      ".5",    "-.5",    "5.",     "-",    "1e5",       "1E-3",
      "1e",    "1.2.3",  "1-2",    "x",    "\"a,\n1\"", R"("a""b")",
      "5\" x", "1,2",    "1\r",    "\n",   ".",         "--1",
      "\"\"",  "\"1\"2", "1.e+05", "1\n,", "1e+999",    "1.234567890.123456789"};
  std::mt19937 random(5);
  for (std::size_t trial = 0; trial < 4 * odd.size(); ++trial) {
    std::string text = "s,a,t,b\n";
    for (std::size_t r = 0; r < 1500; ++r) {
      for (std::size_t c = 0; c < 4; ++c) {
        const bool is_odd = r % 97 == 50 && r > 700 && c == trial % 4;
        text += (is_odd       ? odd[trial / 4]
                 : c % 2 == 0 ? "\"w 1\""
                              : fmt::format("{}.25", random() % 999)) +
                (c < 3 ? "," : "\n");
      }
    }
    const auto outcome = [&](bool reversed) {
      try {
        const Reading reading(text, {}, {.columns = {reversed ? "b" : "a", reversed ? "a" : "b"}});
        std::vector<double> values = reading.values();
        for (std::size_t i = 0; i < values.size() && reversed; i += 2) std::swap(values[i], values[i + 1]);
        return testing::PrintToString(std::hash<std::string>()(raw_bytes(values)));
      } catch (const InputError& error) {
        return std::string(std::strstr(error.what(), "in.csv"));
      }
    };
    EXPECT_EQ(outcome(false), outcome(true)) << odd[trial / 4] << " in column " << trial % 4;
  }
}

INSTANTIATE_TEST_SUITE_P(All, TextNumbers, testing::ValuesIn(cpu_backends()), backend_name);

}  // namespace
}  // namespace botrys::test
