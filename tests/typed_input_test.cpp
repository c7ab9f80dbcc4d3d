// Columns of every type, and tables of distances.
#include <gmock/gmock.h>

#include "tests/support/backends.h"
#include "tests/support/reading.h"

namespace botrys::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Structure = SelectOptions::Structure;

std::vector<double> typed(const std::string& cells, const std::string& type) {
  return Reading("a\n" + cells, {.header = true},
                 {.metric = Metric::parse("gower"), .types = {{"a", ColumnType::parse(type)}}})
      .values();
}

TEST(TypedInput, EachTypeHasItsNumbers) {
  EXPECT_THAT(typed("1\n100\n", "ratio"), ElementsAre(0, std::log(100)));
  EXPECT_THAT(typed("5\n70\n5\n1\n", "rank"), ElementsAre(2.5, 4, 2.5, 1));
  EXPECT_THAT(typed("5\n70\n5\n1\n", "ordinal"), ElementsAre(2, 3, 2, 1));
  EXPECT_THAT(typed("high\nLow\nmid\n", "ordinal:low,mid,high"), ElementsAre(3, 1, 2));
  EXPECT_THAT(typed("10\n9\n10.0\n", "nominal"), ElementsAre(1, 0, 1));
  EXPECT_THAT(typed("None\nb\n-\n", "nominal"), ElementsAre(1, 2, 0));
  EXPECT_THAT(typed("yes\nNo\nTRUE\n", "asymmetric"), ElementsAre(1, 0, 1));
}

TEST(TypedInput, CellsThatDoNotFitTheTypeAreNamed) {
  EXPECT_THAT(error_of([] { typed("1\n0\n", "ratio"); }),
              HasSubstr("line 3, column 'a': a ratio column must be positive"));
  EXPECT_THAT(error_of([] { typed("1\n2\n", "asymmetric"); }), HasSubstr("line 3, column 'a'"));
  EXPECT_THAT(error_of([] { typed("low\nhgih\n", "ordinal:low,high"); }),
              HasSubstr("line 3, column 'a': 'hgih' is not among the levels"));
  EXPECT_THAT(error_of<UsageError>([] { typed("low\nhigh\n", "ordinal"); }), HasSubstr("give its order"));
}

TEST(TypedInput, TheMetricDecidesWhichColumnsAreUsed) {
  const char* text = "name,age,city,owner\nAnn,1,Oslo,yes\nBob,0,NA,no\nCy,1,Rome,no\n";
  const auto under = [&](const char* metric) {
    return Reading(text, {}, {.metric = Metric::parse(metric)}).data;
  };
  EXPECT_THAT(under("euclidean").names, ElementsAre("age"));
  EXPECT_THAT(under("jaccard").names, ElementsAre("age", "owner"));
  EXPECT_THAT(under("gower").names, ElementsAre("age", "city", "owner"));
  EXPECT_EQ(under("gower").rows_dropped(), 0);
  EXPECT_EQ(under("hamming").rows_dropped(), 1);
  EXPECT_EQ(under("gower").row_name(2), "Cy");
}

TEST(TypedInput, CategoriesAgreeAcrossThePiecesOfALargeFile) {
  std::string text = "g\n";
  for (int r = 0; r < 40'000; ++r) text += std::string("c") + static_cast<char>('z' - r / 2000) + "\n";
  const std::vector<double> codes = Reading(text, {}, {.metric = Metric::parse("gower")}).values();
  for (int r = 0; r < 40'000; ++r) ASSERT_EQ(codes[r], 19 - r / 2000);
}

Dataset load_pairs(const std::string& text, Structure structure = Structure::distances) {
  Context context = cpu_context();
  return load(context, Scratch().write("d.csv", text), {}, {.structure = structure});
}

TEST(PairTables, EveryLayoutGivesTheSameMatrix) {
  for (const auto& [text, first_name] : std::vector<std::pair<std::string, std::string>>{
           {"0,1,5\n1,0,4.5\n5,4.5,0\n", "0"},
           {"A,B,C\n0,1,5\n1,0,4.5\n5,4.5,0\n", "A"},
           {"Miles\n\nCity;A;B;C\r\nA;0;1;5\r\nB;1;0;4,5\r\nC;5;4,5;0\r\n", "A"},
           {"\"\",\"7\",\"8\",\"9\"\n\"7\",0,1,5\n\"8\",1,0,4.5\n\"9\",5,4.5,0\n", "7"},
           {"0,1,2\n0,1,5\n1,0,4.5\n5,4.5,0\n", "0"},
           {"A 0\nB 1 0\nC 5 4.5 0\n", "A"},
           {",A,B,C\nA,0,,\nB,1,0,\nC,5,4.5,0\n", "A"},
           {",A,B,C\nA,0,1,5\nB,,0,4.5\nC,,,0\n", "A"},
           {"0\n1,0\n5,4.5,0\n", "0"},
           {"A\nB,1\nC,5,4.5\n", "A"},
           {"1\n5,4.5\n", "0"},
           {"    1   2\n2 1.0\n3 5.0 4.5\n", "1"},
           {"distance\n1\n5\n4.5\n", "0"},
           {"0,0,0\n1,0,0\n5,4.5,0\n", "0"},
           {"    A   B\nB 1.0\nC 5.0 4.5\n", "A"},
           {npy_bytes("<f8", "(3,)", raw_bytes<double>({1, 5, 4.5})), "0"},
       }) {
    SCOPED_TRACE(text);
    const Dataset data = load_pairs(text);
    Context context = cpu_context();
    const Matrix upper = distance_matrix(context, data.pairs(), {.condensed = true});
    ASSERT_EQ(upper.rows(), 3);
    EXPECT_THAT((std::array{upper.at(0, 0), upper.at(1, 0), upper.at(2, 0)}), ElementsAre(1, 5, 4.5));
    EXPECT_EQ(data.row_name(0), first_name);
  }
  EXPECT_EQ(load_pairs("a,1\nb,0.5,1\n", Structure::similarities).values.at(0, 1), 1);
}

TEST(PairTables, FaultsAreNamed) {
  EXPECT_THAT(error_of([] { load_pairs("0;587;1.212\n587;0;920\n1.212;920;0\n"); }), HasSubstr("--decimal"));
  EXPECT_THAT(error_of([] { load_pairs("1,2\n3,4\n5,6\n"); }), HasSubstr("not a square or triangular table"));
  EXPECT_THAT(error_of([] { load_pairs("0,1,5\n1,0,4x\n5,4,0\n"); }), HasSubstr("line 2: '4x' in field 3"));
  EXPECT_THAT(error_of([] { load_pairs("0,1,5\n1,0,4\n5,4,0\n", Structure::automatic); }),
              HasSubstr("give --distances"));
  EXPECT_THAT(error_of([] { load_pairs("0\n1,0\n5,4,0\n", Structure::automatic); }),
              HasSubstr("give --distances"));
  EXPECT_THAT(error_of([] { load_pairs("1,0.5,0.2\n0.5,1,0.3\n0.2,0.3,1\n", Structure::automatic); }),
              HasSubstr("give --similarities"));
  EXPECT_EQ(load_pairs("0,1,5\n1,0,4\n5,4,0\n", Structure::coordinates).values.cols(), 3);
}

}  // namespace
}  // namespace botrys::test
