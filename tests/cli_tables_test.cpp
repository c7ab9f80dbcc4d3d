// The commands on mixed tables, run as processes.
#include "tests/support/cli.h"

namespace botrys::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

std::vector<double> numbers_after_header(const std::string& text) {
  std::istringstream lines(text.substr(text.find('\n')));
  return {std::istream_iterator<double>(lines), {}};
}

// The expected values are those of R's daisy, with asymm = "pet" and weights c(2, 1, 1, 1).
TEST_F(Cli, GowerAgreesWithDaisy) {
  folder.write("p.csv", "id;age;size;colour;pet\na;31;S;red;1\nb;45,5;L;blue;0\nc;;M;red;0\nd;22;L;NA;1\n");
  const Scratch::Run run = folder.shell(
      "botrys distance p.csv --metric gower --type size=ordinal:S,M,L --type pet=asymmetric --column-weights "
      "age=2 --condensed -o -");
  EXPECT_THAT(numbers_after_header(run.out),
              Pointwise(DoubleNear(1e-9),
                        {0.8468085106, 0.5000000000, 0.4414893617, 0.7500000000, 0.7500000000, 0.7500000000}))
      << run.err;
}

TEST_F(Cli, DistancesKeepTheirNamesThroughAFile) {
  folder.write("p.csv", "name,x,y\n=A,0,0\nB,3,4\nC,6,8\nD,7,8\n");
  EXPECT_EQ(folder.shell("head -4 p.csv | botrys distance - -o -").out,
            ",'=A,B,C\n'=A,0,5,10\nB,5,0,5\nC,10,5,0\n");
  folder.write("labels.txt", "7\n7\n3\n3\n");
  ASSERT_EQ(summary("botrys distance p.csv --metric manhattan -o d.csv").at("metric"), "manhattan");
  EXPECT_EQ(summary("botrys silhouette d.csv --distances --labels labels.txt").at("cluster_averages"),
            summary("botrys silhouette p.csv --metric manhattan --labels labels.txt").at("cluster_averages"));
  expect_failure("botrys kmeans d.csv -k 2", 1, "--distances");
  expect_failure("botrys kmeans d.csv -k 2 --distances", 2, "needs coordinates");
}

TEST_F(Cli, TwoTablesShareTheirCategoriesAndRanges) {
  folder.write("a.csv", "x,c\n0,red\n5,blue\n");
  folder.write("b.csv", "c,x\nblue,10\n");
  EXPECT_EQ(folder.shell("botrys distance a.csv b.csv --metric gower -o -").out, ",0\n0,1\n1,0.25\n");
  folder.write("c.csv", "x\n1\n");
  expect_failure("botrys distance a.csv c.csv --metric gower", 1, "c.csv has no column 'c'");
}

TEST_F(Cli, APairWithNothingInCommonIsNamedAndNothingIsWritten) {
  folder.write("p.csv", "x,y\n1,1\n2,NA\nNA,3\n");
  expect_failure("botrys distance p.csv --missing pairwise -o d.npy", 1,
                 "p.csv, line 3 and p.csv, line 4 have no column in common");
  EXPECT_THAT(folder.names(), ElementsAre("in.csv", "p.csv"));
}

TEST_F(Cli, TheSilhouetteIsWrittenBesideTheRows) {
  folder.write("s.csv", "x,g\n0,7\n1,7\n4,\n5,3\n");
  EXPECT_EQ(folder.shell("botrys silhouette s.csv --labels g -o -").out,
            "x,g,neighbor,silhouette\n0,7,3,0.8\n1,7,3,0.75\n4,,,\n5,3,7,0\n");
  folder.write("other.csv", "name,cluster\nA,0\nD,1\nC,0\nB,0\nE,1\n");
  expect_failure("botrys silhouette in.csv --labels other.csv", 1,
                 "line 3: this label is for 'D', but the row is 'B'");
  const json fit = summary("botrys kmeans in.csv -k 2 --silhouette -o labels.npy");
  EXPECT_EQ(summary("botrys silhouette in.csv --labels labels.npy").at("average"),
            fit.at("silhouette").at("average"));
}

TEST_F(Cli, ARangeCanChooseBySilhouette) {
  ASSERT_EQ(folder.shell("botrys generate blobs --rows 400 --cols 8 -k 4 -o blobs.npy").code, 0);
  const json result = summary("botrys kmeans blobs.npy -k 2..7 --choose silhouette");
  EXPECT_EQ(result.at("k"), 4);
  EXPECT_EQ(result.at("sweep")[2].at("silhouette"), result.at("silhouette").at("average"));
}

TEST_F(Cli, StandardizingByGroupIsSavedAndUndone) {
  const std::string table = "id,g,x,y\n1,a,1,10\n2,b,100,5\n3,a,3,30\n4,b,300,5\n";
  folder.write("t.csv", table);
  const json result =
      summary("botrys standardize t.csv --by g --method range --method y=mean --stats s.csv -o z.csv");
  EXPECT_EQ(result.at("groups").at("b"), json::parse(R"({"location": [100, 5], "scale": [200, 1]})"));
  EXPECT_EQ(folder.read("z.csv"), "id,g,x,y\n1,a,0,-10\n2,b,0,0\n3,a,1,10\n4,b,1,0\n");
  EXPECT_EQ(folder.shell("botrys standardize z.csv --by g --stats s.csv --inverse -o -").out, table);
  EXPECT_EQ(folder.shell("botrys standardize t.csv --by g --method in:s.csv -o -").out, folder.read("z.csv"));
  expect_failure("botrys standardize z.csv --inverse", 2, "in:FILE");
  EXPECT_THAT(folder.shell("botrys standardize t.csv --by g").err,
              testing::HasSubstr("no positive scale for 'y'"));
}

TEST_F(Cli, StepsComeBeforeAnyMethod) {
  EXPECT_EQ(
      summary("botrys kmeans in.csv -k 1 --standardize maxabs --standardize height=mean").at("centers")[0][0],
      0);
  folder.write("v.csv", "a,b,c\n1,2,9\n2,4,5\n4,8.5,1\n3,6,4\n");
  EXPECT_EQ(folder.shell("botrys kmeans v.csv -k 2 --transpose --standardize std -o -").out,
            "variable,cluster\na,0\nb,0\nc,1\n");
  ASSERT_EQ(folder
                .shell("botrys generate blobs --rows 300 --cols 2 -o blobs.csv; botrys aceclus blobs.csv -o "
                       "scores.csv")
                .code,
            0);
  const json direct = summary("botrys kmeans blobs.csv -k 3 --aceclus 0.02");
  EXPECT_EQ(direct.at("centers"), summary("botrys kmeans scores.csv -k 3 --columns can1,can2").at("centers"));
}

}  // namespace
}  // namespace botrys::test
