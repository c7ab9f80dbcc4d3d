// compare, stability and study.
#include <fmt/format.h>

#include <map>
#include <random>

#include "tests/support/backends.h"
#include "tests/support/cli.h"
#include "tests/support/samples.h"

namespace botrys::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

using Trust = Cli;

// From the definitions: by all pairs of rows, and by the joint distribution.
std::pair<double, double> plain_scores(const std::vector<Label>& a, const std::vector<Label>& b) {
  double both = 0, first = 0, second = 0, neither = 0, mutual = 0, entropies = 0;
  const auto n = static_cast<double>(a.size());
  for (std::size_t i = 0; i < a.size(); ++i) {
    double like_a = 0, like_b = 0, like_both = 0;
    for (std::size_t j = 0; j < a.size(); ++j) {
      if (i != j) ++(a[i] == a[j] ? (b[i] == b[j] ? both : first) : b[i] == b[j] ? second : neither);
      like_a += a[i] == a[j] ? 1 : 0, like_b += b[i] == b[j] ? 1 : 0,
          like_both += a[i] == a[j] && b[i] == b[j] ? 1 : 0;
    }
    mutual += std::log(n * like_both / (like_a * like_b));
    entropies += std::log(n / like_a) + std::log(n / like_b);
  }
  return {2 * (both * neither - first * second) /
              ((both + first) * (first + neither) + (both + second) * (second + neither)),
          2 * mutual / entropies};
}

TEST_F(Trust, AgreementFollowsItsDefinitions) {
  std::mt19937 random(1);
  for (const int k : {2, 7, 150}) {
    std::vector<Label> a(200), b(200);
    for (std::size_t r = 0; r < a.size(); ++r)
      a[r] = static_cast<Label>(random() % k),
      b[r] = random() % 3 == 0 ? static_cast<Label>(random() % k) : a[r];
    const Agreement found = compare(a, b);
    EXPECT_NEAR(found.adjusted_rand, plain_scores(a, b).first, 1e-12);
    EXPECT_NEAR(found.normalized_mutual_information, plain_scores(a, b).second, 1e-12);
  }
  const std::vector<Label> one{0, 0, 0}, all{2, 1, 0};
  EXPECT_EQ(compare(one, one).adjusted_rand, 1);
  EXPECT_EQ(compare(all, all).normalized_mutual_information, 1);
  EXPECT_EQ(compare(one, all).adjusted_rand, 0);
  EXPECT_NEAR(compare(one, all).normalized_mutual_information, 0, 1e-15);
}

TEST_F(Trust, CompareMatchesRowsByIdentifierOrByPosition) {
  folder.write("a.csv", "id,cluster\nA,x\nB,x\nC,=y\nD,=y\nE,\n");
  folder.write("b.csv", "group,ID\n2,D\n10,A\n2,C\n10,B\n7,E\n7,F\n");
  const json result = summary("botrys compare a.csv b.csv:group -o table.csv");
  EXPECT_EQ(result["ari"], 1);
  EXPECT_EQ(result["rows_dropped"], 2);
  EXPECT_EQ(folder.read("table.csv"), ",2,10\n'=y,2,0\nx,0,2\n");
  folder.write("c.npy", npy_bytes("<i4", "(5,)", raw_bytes<int>({5, 3, 3, -1, 3})));
  EXPECT_EQ(summary("botrys compare a.csv c.npy")["table"], json::parse("[[1, 0], [1, 1]]"));
  expect_failure("botrys compare b.csv:group c.npy", 1, "has 6 labels, but c.npy has 5");
  expect_failure("botrys compare a.csv b.csv", 1, "must have one column, or one named");
  EXPECT_EQ(summary("printf 'name,label\\nE,1\\nD,1\\nC,1\\nB,0\\nA,0\\n' | botrys compare a.csv -")["ari"],
            1);
  expect_failure("printf 'cluster,cluster_2\\n0,1\\n' | botrys compare - a.csv", 1,
                 "both 'cluster' and 'cluster_2'");
  expect_failure("botrys compare a.csv", 2, "two files");
}

TEST_F(Trust, ClearClustersAreStableUnderEveryMethod) {
  summary("botrys generate blobs --rows 90 -k 3 --spread 0.2 -o blobs.csv");
  for (const char* method : {"", "--method pam --metric manhattan", "--models EII", "--method fuzzy",
                             "--overlap 0", "--linkage ward"}) {
    const json result = summary(fmt::format("botrys stability blobs.csv -k 3 --runs 4 {}", method));
    EXPECT_THAT(result["shuffled"]["jaccard"], ElementsAre(1, 1, 1)) << method;
    EXPECT_THAT(result["resampled"]["jaccard"], ElementsAre(1, 1, 1)) << method;
    EXPECT_EQ(result["shuffled"]["identical"], 4) << method;
  }
  summary("botrys distance blobs.csv --condensed -o d.npy");
  EXPECT_EQ(summary("botrys stability d.npy --distances --method pam -k 3 --runs 2")["resampled"]["ari"], 1);
  expect_failure("botrys stability blobs.csv -k 3 --method pam --linkage ward", 2,
                 "--linkage is for hclust, not pam");
}

// The middle of three evenly spaced rows joins whichever end comes first. So the pair agrees by 1 or 1/2, and
// so does the single row.
TEST_F(Trust, ShufflingExposesTheOrderEffect) {
  Context context = cpu_context();
  const StabilityResult result =
      stability(context, {Sample({0, 1, 2}, 1).view()}, TreeCut{{}, {2}}, {.runs = 200});
  EXPECT_NEAR(static_cast<double>(result.shuffled.identical), 100, 25);
  EXPECT_THAT(result.shuffled.jaccard,
              Each(testing::DoubleNear(0.5 + static_cast<double>(result.shuffled.identical) / 400, 1e-12)));
  EXPECT_THAT(result.shuffled.dissolved, Each(200 - result.shuffled.identical));
}

TEST_F(Trust, StabilityIsSeededAndCountsRefitsThatFail) {
  const Sample data = make_sample(Kind::uniform, 12, 2, false, 3);
  Context one = cpu_context(1), three = cpu_context(3);
  const StabilityResult result = stability(one, {data.view()}, KMeansOptions{.k = 8}),
                        again = stability(three, {data.view()}, KMeansOptions{.k = 8});
  EXPECT_EQ(result.resampled.jaccard, again.resampled.jaccard);
  EXPECT_THAT(result.resampled.failed, testing::AllOf(testing::Gt(0), testing::Lt(20)));
  EXPECT_EQ(result.shuffled.failed, 0);
}

TEST_F(Trust, AStudyCoversEveryMethodAndSize) {
  std::map<std::string, std::vector<int>> sizes;
  const json result =
      summary("botrys study --max-rows 400 --max-seconds 1000 -k 3 -o times.csv --plot runtime=times.svg");
  for (const json& run : result["runs"]) sizes[run["method"]].push_back(run["rows"]);
  EXPECT_EQ(sizes.size(), 15);
  EXPECT_THAT(sizes, Each(testing::Pair(testing::_, ElementsAre(100, 300, 400))));
  EXPECT_THAT(folder.read("times.csv"), HasSubstr("\ntwo-stage,300,"));
  EXPECT_THAT(folder.read("times.svg"), HasSubstr(">divisive<"));
  expect_failure("botrys study --methods kmeans,magic", 2, "unknown method 'magic'");
}

}  // namespace
}  // namespace botrys::test
