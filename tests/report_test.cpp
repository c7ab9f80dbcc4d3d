// What plots and reports say. tests/pages looks at them in a browser.
#include "tests/support/cli.h"

namespace botrys::test {
namespace {

using testing::HasSubstr;
using testing::Not;

using Reports = Cli;

TEST_F(Reports, DescribeClustersInTheUsersUnitsAndShowNoOtherCells) {
  folder.write("in.csv",
               "id,cm,kind,secret\nA,100,cat,s1\nB,110,cat,s2\nC,123,cat,s3\nD,NA,cat,s4\nE,300,dog,s5\nF,"
               "310,dog,s6\nG,323,cat,s7\n");
  summary(
      "botrys pam in.csv -k 2 --metric gower --missing drop --column-weights cm=9 --exclude secret --type "
      "cm=ratio --report 'my report.html'");
  const std::string page = folder.read("my report.html");
  for (const char* text : {"--report &#39;my report.html&#39; --json", "6 of 7 rows were used",
                           "in.csv, line 5 (D)", "<td>secret</td><td>Left out: it was not chosen",
                           "Cluster 0: 3 rows (50%)", "cm is low: 111 on average, against 211 in all rows",
                           "kind is dog in 67% of its rows, against 33% of all rows",
                           "<th>kind</th></tr>\n<tr><td>B</td><td>110</td><td>cat</td>", "k = 2 was given"})
    EXPECT_THAT(page, HasSubstr(text));
  EXPECT_THAT(page, Not(HasSubstr(">s2<")));
}

TEST_F(Reports, AreTheSameOnAnyNumberOfThreadsAndStaySmall) {
  summary("botrys generate uniform --rows 60000 --cols 4 -o big.npy");
  const std::string command =
      "botrys hclust big.npy --linkage single -k 150 --plot scatter=s.svg --plot dendrogram=d.svg --plot "
      "matrix=m.svg --plot heatmap=h.svg";
  const auto files = [&] {
    return std::array{folder.read("s.svg"), folder.read("d.svg"), folder.read("m.svg"), folder.read("h.svg")};
  };
  summary(command + " --threads 1");
  const auto first = files();
  summary(command + " --threads 3");
  EXPECT_TRUE(files() == first);
  for (int i = 0; const char* note : {"all 60,000 are binned", "Only the last 159 of 59,999 merges",
                                      "all 60,000 are binned", "Only 270 of 60,000 rows"}) {
    EXPECT_LT(first.at(i).size(), 1'000'000);
    EXPECT_NE(first.at(i++).find(note), std::string::npos) << note;
  }
}

TEST_F(Reports, AFarRowDoesNotSqueezeTheOthers) {
  std::string text = "a,b\n";
  for (int r = 0; r < 100; ++r) text += std::to_string(r) + "," + std::to_string(r * 37 % 100) + "\n";
  folder.write("near.csv", text + "150,5\n");
  folder.write("far.csv", text + "90000,5\n");
  summary("botrys kmeans near.csv -k 2 --plot scatter=near.svg");
  summary("botrys kmeans far.csv -k 2 --plot scatter=far.svg");
  EXPECT_THAT(folder.read("near.svg"), Not(HasSubstr("in a ring")));
  EXPECT_THAT(folder.read("far.svg"), HasSubstr("in a ring: 1 row."));
  EXPECT_THAT(folder.read("far.svg"), Not(HasSubstr("000<")));
}

TEST_F(Reports, TheWgssOfATreeIsThatOfItsCuts) {
  summary("botrys hclust in.csv -k 2 --plot wgss=w.svg");
  EXPECT_THAT(folder.read("w.svg"), HasSubstr("WGSS: 4.5 at 2"));
}

TEST_F(Reports, APlotThatCannotBeDrawnIsRefused) {
  expect_failure("botrys kmeans in.csv -k 2 --plot wgss=w.svg", 2, "give a range");
  expect_failure("botrys kmeans in.csv -k 2 --plot dendrogram=w.svg", 2,
                 "kmeans has no plot dendrogram; it draws wgss");
  expect_failure("botrys kmeans in.csv -k 2 --plot w.svg", 2, "KIND=FILE.svg");
  expect_failure("botrys kmeans in.csv -k 2 --plot scatter=w.png", 2, "use .svg");
  expect_failure("botrys kmeans in.csv -k 2 --plot scatter=w.svg --plot matrix=w.svg", 2, "both named");
  expect_failure("botrys kmeans in.csv -k 2 --plot scatter=w.svg --axes height,age", 2, "cannot plot 'age'");
  expect_failure("botrys kmeans in.csv -k 2 --plot 3d=w.svg", 1, "needs 3 axes");
  EXPECT_THAT(folder.names(), testing::ElementsAre("in.csv"));
}

}  // namespace
}  // namespace botrys::test
