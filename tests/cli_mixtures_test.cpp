// `gmm`, `fuzzy` and `overlap` from the command line.
#include "tests/support/cli.h"

namespace botrys::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kGroups = "id,x,y\na,0,1\nb,2,0\nc,1,2\nd,NA,0\ne,50,51\nf,52,50\ng,51,52\n";

TEST_F(Cli, AMixtureFromLabelsHasItsParametersAndScores) {
  folder.write("in.csv", kGroups);
  folder.write("start.csv", "cluster\nv\nv\nv\nv\nu\nu\nu\n");
  const json fit = summary(
      "botrys gmm in.csv --init-labels start.csv --models eei -o out.csv --memberships p.csv --scores s.csv");
  EXPECT_EQ(fit["model"], "EEI");
  EXPECT_EQ(fit["means"], json({{51, 51}, {1, 1}}));
  EXPECT_NEAR(fit["covariances"][1][0][0].get<double>(), 2.0 / 3, 1e-9);
  EXPECT_EQ(fit["covariances"][1][0][1], 0);
  EXPECT_EQ(fit["df"], 7);
  EXPECT_NEAR(fit["bic"].get<double>(), 2 * fit["loglik"].get<double>() - 7 * std::log(6), 1e-9);
  EXPECT_THAT(folder.read("p.csv"), StartsWith("id,cluster_0,cluster_1\na,0,1\nb,0,1\nc,0,1\nd,,\ne,1,0\n"));
  EXPECT_THAT(folder.read("s.csv"), StartsWith("id,x,y,cluster,uncertainty,log_density\na,0,1,1,0,-2.87"));
  folder.write("r.csv", "\"\",\"x\"\n\"1\",v\n\"2\",v\n\"3\",v\n\"4\",v\n\"5\",u\n\"6\",u\n\"7\",u\n");
  EXPECT_EQ(summary("botrys gmm in.csv --init-labels r.csv --models EEI")["means"], fit["means"]);
  expect_failure("botrys gmm in.csv --init-labels start.csv -k 3", 1, "2 different labels");
}

TEST_F(Cli, TheMixtureSearchPrintsItsTableAndNamesBadColumns) {
  folder.write("in.csv", kGroups);
  EXPECT_THAT(folder.shell("botrys gmm in.csv -k 1..2").out,
              ContainsRegex("BIC +k = 1 +k = 2 \nEII +-[0-9.]+ +-[0-9.]+\\*"));
  folder.write("flat.csv", "a,b\n1,5\n2,5\n4,5\n");
  expect_failure("botrys gmm flat.csv", 1, "column 'b': it is constant");
  expect_failure("botrys gmm in.csv --models XYZ", 2, "vvv");
  expect_failure("botrys gmm in.csv --metric gower", 2, "no metric");
}

TEST_F(Cli, FuzzyAndOverlapWriteMemberships) {
  folder.write("in.csv", kGroups);
  EXPECT_EQ(summary("botrys fuzzy in.csv -k 2 --memberships u.csv")["sizes"], json({3, 3}));
  EXPECT_THAT(folder.read("u.csv"), StartsWith("id,cluster_0,cluster_1\na,0.999"));
  const json fit = summary("botrys overlap in.csv -k 2 --overlap 0.2");
  EXPECT_EQ(fit["rows_in_several"], 1);
  EXPECT_THAT(folder.shell("botrys overlap in.csv -k 2 --overlap 0 --memberships -").out,
              StartsWith("id,cluster_0,cluster_1\na,1,0\n"));
  EXPECT_THAT(folder.shell("botrys fuzzy in.csv -k 2..3 --metric cosine").out, HasSubstr("Xie-Beni"));
  expect_failure("botrys fuzzy in.csv -k 2 --fuzziness 1", 2, "fuzziness");
}

}  // namespace
}  // namespace botrys::test
