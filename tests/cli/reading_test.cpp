// Files that can be read in two ways, and the notices about data that would give a useless clustering.
#include <fmt/format.h>

#include <random>

#include "tests/support/cli.h"
#include "tests/support/reading.h"

namespace botrys::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class CliReading : public Cli {
 protected:
  json fit_text(const std::string& text, const std::string& options = "-k 1") {
    folder.write("a.csv", text);
    return summary("botrys kmeans a.csv " + options);
  }

  void expect_rejection(const std::string& text, const std::string& cause) {
    folder.write("a.csv", text);
    expect_failure("botrys kmeans a.csv -k 1", 1, cause);
  }

  std::string get_notices(const std::string& command) { return summary(command)["notices"].dump(); }
};

// `format_row` gets the row's index and a uniform value in [0, 1).
template <class FormatRow>
std::string make_csv(std::string header, int row_count, const FormatRow& format_row) {
  std::mt19937 generator(row_count);
  for (int r = 0; r < row_count; ++r)
    header += "\n" + format_row(r, std::uniform_real_distribution<>()(generator));
  return header + "\n";
}

TEST_F(CliReading, OnlyUsedColumnsDecideTheDecimalMark) {
  const json fit = fit_text("kg,choices\n2.125,\"1,4\"\n2.250,\"2,5\"\n7.375,3\n7.500,\"1,2\"\n",
                            "--columns kg -k 2 --save-model m.json");
  EXPECT_EQ(fit["centers"], json::parse("[[2.1875], [7.4375]]"));
  EXPECT_EQ(summary("botrys predict m.json a.csv")["sizes"], json::parse("[2, 2]"));
}

TEST_F(CliReading, ARowOfMissingCellsKeepsItsPosition) {
  EXPECT_EQ(fit_text("x,y\n1,2\n,\n3,4\n5,6\n7,9\n,\n", "-k 1 -o labels.npy")["rows_dropped"], 1);
  EXPECT_TRUE(folder.read("labels.npy").ends_with(raw_bytes<Label>({0, -1, 0, 0, 0})));
  folder.write("first.csv", "c\n1\n\"\"\n2\n2\n");
  folder.write("second.csv", "c\n1\n1\n2\n2\n");
  EXPECT_EQ(summary("botrys compare first.csv second.csv")["rows_dropped"], 1);
}

TEST_F(CliReading, QuotesDoNotHideRows) {
  expect_rejection("name,a\nx,1\n\"Big,2\ny,3\n\"Al,5\nw,9\n", "line 3");
  EXPECT_THAT(fit_text("name,a\nx,1\n\"Big,2\ny,3\nAl\",5\nw,9\n")["notices"].dump(),
              HasSubstr("line 3: a quoted field spans"));
}

TEST_F(CliReading, AnAmbiguousHeaderIsAnErrorAtAnyLength) {
  for (const int row_count : {3, 60, 3000}) {
    expect_rejection(make_csv("time,40,50,60", row_count,
                              [](int r, double u) {
                                return fmt::format("g{},{:.2f},{:.2f},{:.2f}", r, 8 * u - 4, 4 * u, -u);
                              }),
                     "--header");
    folder.write("words.csv", make_csv("Smoker,Region", row_count, [](int r, double u) {
                   return fmt::format("{},{}", r % 2 == 0 ? "Smoker" : "Non", u < 0.5 ? "North" : "South");
                 }));
    expect_failure("botrys pam words.csv -k 1 --metric gower", 1, "--header");
  }
}

TEST_F(CliReading, TotalsAreFoundByArithmetic) {
  const std::string rows = "n,a,b\nx,1,10\ny,3,5\nz,5,15\n";
  for (const char* footer : {"All,9,30\n", ",9,30\n", "Total,9,30\nAverage,3,10\n"})
    EXPECT_EQ(fit_text(rows + footer)["rows"], 3) << footer;
  EXPECT_EQ(fit_text("rating,a\nPoor,1\nAverage,3\nGood,5\nAverage,3\n")["rows"], 4);
  EXPECT_EQ(fit_text(rows + "Average,3,77\n")["rows"], 4);
  EXPECT_EQ(fit_text(rows + "All,9,30\n", "-k 1 --skip-footer 0")["rows"], 4);
  const std::string long_table =
      make_csv("n,a,b", 200'000, [](int r, double) { return fmt::format("r{},2,{}", r, r % 2); });
  EXPECT_EQ(fit_text(long_table + "Gesamt,400000,100000\n")["rows"], 200'000);
}

TEST_F(CliReading, TotalsThatAreNoPlainFooterAreErrors) {
  const std::string rows = "x,11,105\ny,23,210\nz,37,320\nw,41,77\n";
  expect_rejection("n,a,b\n" + rows + "Total,112,712\nMean,28,178\nSD,13.7,110.7\n", "line 6");
  EXPECT_EQ(summary("botrys kmeans a.csv -k 1 --skip-footer 3")["rows"], 4);
  expect_rejection("n,a,b\nTotal,112,712\n" + rows, "line 2");
  expect_rejection("n,a,b\n" + rows + "Subtotal,112,712\n" + rows + "Subtotal,112,712\nTotal,224,1424\n",
                   "subtotals");
}

TEST_F(CliReading, HeadersWithoutWordsAboveNumbers) {
  folder.write("frame.csv", ",color,size\n0,red,S\n1,red,L\n2,blue,S\n3,blue,L\n4,red,S\n");
  EXPECT_EQ(summary("botrys pam frame.csv -k 2 --metric gower")["columns"],
            json::parse(R"(["color", "size"])"));
  expect_rejection(make_csv("store,1,2,3,4", 60,
                            [](int r, double) {
                              return fmt::format("s{},{},{},{},{}", r, r * 37 % 100, r * 11 % 50, r % 7,
                                                 r * 13 % 90);
                            }),
                   "--header");
}

TEST_F(CliReading, MarksOfCodesCurrenciesAndModels) {
  EXPECT_EQ(fit_text("x;y\n1,5;2\n-999,9;3\n2;3\n", "-k 1 --na=-999.9")["rows_dropped"], 1);
  expect_rejection("x\ty\n1.200 €\t1\n950 €\t2\n", "--decimal");
  EXPECT_THAT(Reading("a,b\n\"$1,200\",1\n $-  ,2\n $(50),4\n").values(), ElementsAre(1200, 1, 0, 2, -50, 4));
  fit_text("x,y\n1,1\n9,2\n", "-k 2 --save-model m.json");
  folder.write("new.csv", "x;y\n1,125;1\n");
  EXPECT_THAT(get_notices("botrys predict m.json new.csv"), HasSubstr("--decimal"));
}

TEST_F(CliReading, RareAndNegativeCodesGetANotice) {
  const std::string rare = make_csv("a,b", 3000, [](int r, double) {
    return fmt::format("{},{}", r % 700 == 5 ? -9999 : 20 + r % 7, r % 5);
  });
  const std::string near = make_csv("a,b", 300, [](int r, double) {
    return fmt::format("{},{}", r % 10 == 0 ? -200 : 5 * r, r * 37 % 1000);
  });
  for (const std::string& text : {rare, near})
    EXPECT_THAT(fit_text(text)["notices"].dump(), HasSubstr("--na"));
}

TEST_F(CliReading, NaAddsASpellingAndComparesInTheArraysType) {
  folder.write("a.npy", npy_bytes("<f4", "(3, 1)", raw_bytes<float>({1, -999.9F, 3})));
  EXPECT_EQ(summary("botrys kmeans a.npy -k 1 --na=-999.9 --missing drop")["rows_dropped"], 1);
  folder.write("a.csv", "a,b\n1,x\n2,NA\n3,unknown\n4,y\n");
  const std::string command = "botrys pam a.csv -k 1 --metric gower --na unknown --missing drop";
  EXPECT_EQ(summary(command)["rows_dropped"], 2);
  EXPECT_EQ(summary(command + " --no-default-na")["rows_dropped"], 1);
}

TEST_F(CliReading, NominalCodesAreComparedAsText) {
  folder.write("a.csv", "c\n01.10\n1.1\n9007199254740993\n9007199254740992\n");
  EXPECT_EQ(summary("botrys pam a.csv -k 1 --metric gower --type c=nominal")["cost"], 3);
}

TEST_F(CliReading, ARoundedDistanceMatrixIsRecognized) {
  folder.write("d.csv", "1e-7,-2e-16,0.5,0.7\n-2e-16,-1e-7,0.5,0.7\n0.5,0.5,0,0.2\n0.7,0.7,0.2,1e-7\n");
  EXPECT_EQ(summary("botrys hclust d.csv --distances -k 2")["sizes"], json::parse("[2, 2]"));
  EXPECT_THAT(folder.shell("botrys hclust d.csv").err, HasSubstr("--distances"));
}

TEST_F(CliReading, RowsInAnotherOrderAreMatchedOrRejected) {
  folder.write("fitted.csv", "id,a\n1,1\n2,2\n3,10\n4,11\n");
  folder.write("sorted.csv", "id,a\n3,10\n1,1\n4,11\n2,2\n");
  summary("botrys hclust fitted.csv --tree tree.npy");
  expect_failure("botrys cut tree.npy sorted.csv -k 2", 1, "not in the order");
  EXPECT_THAT(get_notices("botrys cut tree.npy fitted.csv -k 2"), HasSubstr("by position"));
  folder.write("first.csv", "key,cluster\n1,a\n2,a\n3,b\n4,b\n");
  folder.write("second.csv", "key,cluster\n3,y\n1,x\n4,y\n2,x\n");
  EXPECT_THAT(folder.shell("botrys compare first.csv second.csv").out, HasSubstr("Adjusted Rand index: 1.0"));
}

TEST_F(CliReading, CurrenciesAndPercentagesAreNumbers) {
  EXPECT_THAT(Reading("a,b\n\"$58,138.00\",10%\n\"$1,000.50\",20%\n").values(),
              ElementsAre(58138, 10, 1000.5, 20));
  EXPECT_THAT(Reading("a;b\n€ 3,50;1\n€ 4,25;2\n").values(), ElementsAre(3.5, 1, 4.25, 2));
}

TEST_F(CliReading, ErrorsNameTheOptionThatWorks) {
  expect_rejection("code,q\n85123,1\n85123A,2\n71053,3\n84406,5\n", "--exclude");
  EXPECT_EQ(summary("botrys kmeans a.csv -k 1 --exclude code")["rows"], 4);
  for (const char* padded : {"a\tb\n1\t\t2\n3\t\t4\n5\t\t6\n", "a\tb\n1\t\t2\n3\t\t4\n5\t6\n"}) {
    expect_rejection(padded, "--delimiter space");
    EXPECT_EQ(summary("botrys kmeans a.csv -k 1 --delimiter space")["centers"], json::parse("[[3, 4]]"));
  }
  expect_rejection("a,b\n1,2\n3,4\nSource: the office\n", "--skip-footer 1");
  EXPECT_EQ(summary("botrys kmeans a.csv -k 1 --skip-footer 1")["rows"], 2);
  EXPECT_EQ(fit_text("a,b\n1,2\n3,4\n# source\n# date\n")["rows"], 2);
}

TEST_F(CliReading, NoticesNameTheColumnAndTheOption) {
  folder.write("a.csv", make_csv("account_no,CUSTOMERID,post,level,rare,person", 90, [](int r, double u) {
                 return fmt::format("{},{},0{},{},{},p{}", r * 7919 % 100'003, 1000 + 7 * r, 2000 + r % 5,
                                    r % 9 == 0 ? -200 : u, r % 2 == 0 ? "0.5" : "", r);
               }));
  const std::string command = "botrys kmeans a.csv -k 2";
  EXPECT_THAT(get_notices(command),
              AllOf(HasSubstr("'account_no', 'CUSTOMERID', 'post'; give --id or --exclude"),
                    HasSubstr("'level'; if it marks a missing cell, give --na=-200"),
                    HasSubstr("'account_no' holds over 99%"), HasSubstr("--standardize"),
                    HasSubstr("missing: 'rare' (45 rows)")));
  EXPECT_EQ(folder.shell(command + " --quiet").err, "");
  EXPECT_EQ(get_notices(command + " --quiet"), get_notices(command));
  EXPECT_THAT(summary("botrys pam a.csv -k 2 --metric gower")["columns"].dump(), Not(HasSubstr("person")));
}

TEST_F(CliReading, CleanDataGetsNoNotice) {
  summary("botrys generate blobs --rows 5000 -o blobs.npy");
  for (const char* method : {"kmeans", "pam", "gmm", "hclust", "fuzzy"}) {
    for (const char* input : {"blobs.npy", BOTRYS_SOURCE_DIR "/examples/iris.csv --exclude species"})
      EXPECT_EQ(get_notices(fmt::format("botrys {} {} -k 3", method, input)), "[]") << method << " " << input;
  }
}

}  // namespace
}  // namespace botrys::test
