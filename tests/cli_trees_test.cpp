// `pam`, `hclust` and `cut` from the command line.
#include "tests/support/cli.h"

namespace botrys::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

TEST_F(Cli, PamGivesMedoidsAsRowsOfTheInput) {
  folder.write("in.csv", "id,x,kind\nA,NA,NA\nB,1,u\nC,2,u\nD,3,u\nE,20,v\nF,21,v\nG,22,v\n");
  const json fit = summary("botrys pam in.csv --metric gower -k 2..4 -o out.csv");
  EXPECT_EQ(fit["medoids"], json({2, 5}));
  EXPECT_EQ(fit["medoid_names"], json({"C", "F"}));
  EXPECT_NEAR(fit["cost"].get<double>(), 4.0 / 21 / 2, 1e-12);
  EXPECT_EQ(fit["sweep"].size(), 3);
  EXPECT_THAT(folder.read("out.csv"), HasSubstr("A,NA,NA,\nB,1,u,0\n"));
  EXPECT_THAT(folder.shell("botrys pam in.csv --metric gower -k 2").out, ContainsRegex("1 +3 +5 +F +21 +v"));
  expect_failure("botrys pam in.csv", 2, "-k");
  expect_failure("botrys pam in.csv -k 1..3", 2, "k from 2");
}

TEST_F(Cli, ATreeOfAGivenMatrixHasItsNames) {
  folder.write("d.csv", ",a b,it's,c_d,E\na b,0,1,5,12\nit's,1,0,4,11\nc_d,5,4,0,7\nE,12,11,7,0\n");
  const json fit = summary("botrys hclust d.csv --distances --linkage Single --tree t.nwk -k 2 --cophenetic");
  EXPECT_EQ(fit["sizes"], json({3, 1}));
  EXPECT_EQ(fit["linkage"], "single");
  EXPECT_NEAR(fit["cophenetic"].get<double>(), 0.9078842, 1e-7);
  EXPECT_EQ(folder.read("t.nwk"), "(E:7,('c_d':4,('a b':1,'it''s':1):3):3);\n");
  expect_failure("botrys hclust d.csv", 1, "--distances");
}

TEST_F(Cli, ASavedTreeIsCutAgain) {
  for (const std::string name : {"t.npy", "t.csv"}) {
    const json fit = summary("botrys hclust in.csv --linkage ward -o first.csv --tree " + name);
    EXPECT_EQ(fit["k"], 2);
    EXPECT_EQ(summary("botrys cut " + name + " in.csv -k 2 -o second.csv")["sizes"], fit["sizes"]);
    EXPECT_EQ(folder.read("first.csv"), folder.read("second.csv"));
    summary("botrys cut " + name + " --height 2.1 -o alone.csv");
    EXPECT_EQ(folder.read("alone.csv"), "leaf,cluster\n0,0\n1,1\n2,2\n3,2\n");
  }
  EXPECT_THAT(folder.read("t.csv"), testing::StartsWith("left,right,height,size\n2,3,2,2\n"));
  expect_failure("botrys cut t.npy in.csv --missing mean", 1, "the tree has 4 leaves, but 5 rows");
  folder.write("bad.csv", "0,1,1,2\n2,3,2,4\n");
  expect_failure("botrys cut bad.csv", 1, "line 2: not a linkage matrix");
  expect_failure("botrys hclust in.csv --tree t.txt", 2, ".nwk");
  expect_failure("botrys hclust in.csv --tree t.csv -o ./t.csv", 2, "two outputs");
  expect_failure("botrys hclust in.csv -k 2 --height 1", 2, "excludes");
}

TEST_F(Cli, ATreeKeepsItsInfiniteHeights) {
  EXPECT_EQ(summary("botrys hclust in.csv --linkage two-stage --neighbors 2 --tree t.csv")["modes"], 2);
  const json again = summary("botrys cut t.csv --tree t.nwk");
  EXPECT_EQ(again["sizes"], json({2, 2}));
  EXPECT_TRUE(again["height_above"].is_null());
  EXPECT_THAT(folder.read("t.nwk"), testing::Not(HasSubstr("inf")));
}

}  // namespace
}  // namespace botrys::test
