// What the command does to files, memory and the terminal, and options that it must not ignore.
#include <fmt/format.h>
#include <sys/xattr.h>

#include <numeric>

#include "tests/support/cli.h"

namespace botrys::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class CliSafety : public Cli {};

TEST_F(CliSafety, NoLibraryLoadsFromTheWorkingDirectory) {
  for (const char* name : {"libm.so.6", "libstdc++.so.6", "libcudart.so.12", "libcudart.so.13"})
    folder.write(name, "");
  const Scratch::Run run = folder.shell("botrys devices");
  EXPECT_EQ(run.code, 0) << run.err;
  EXPECT_THAT(run.out, Not(HasSubstr("file too short")));
}

TEST_F(CliSafety, EveryInputIsProtected) {
  summary("botrys standardize in.csv --stats stats.csv -o scaled.csv");
  const std::string statistics = folder.read("stats.csv");
  expect_failure("botrys kmeans in.csv -k 2 --standardize in:stats.csv -o stats.csv", 2, "replace the input");
  EXPECT_EQ(folder.read("stats.csv"), statistics);
}

TEST_F(CliSafety, ADescriptorIsAppendedTo) {
  folder.write("log", "earlier\n");
  EXPECT_EQ(folder.shell("botrys kmeans in.csv -k 2 -o /dev/fd/3 3>> log").code, 0);
  EXPECT_THAT(folder.read("log"), StartsWith("earlier\nname,height,mass,cluster\n"));
}

TEST_F(CliSafety, AReplacedFileKeepsItsAcl) {
  struct Entry {
    std::uint16_t tag;
    std::uint16_t permissions;
    std::uint32_t id;
  };
  // Version 2; the owner and user 1234 may write, and the group may not.
  const std::string acl =
      raw_bytes<std::uint32_t>({2}) +
      raw_bytes<Entry>({{1, 6, ~0U}, {2, 6, 1234}, {4, 0, ~0U}, {16, 6, ~0U}, {32, 0, ~0U}});
  const std::string path = folder.write("out.csv", "");
  constexpr const char* kAttribute = "system.posix_acl_access";
  if (setxattr(path.c_str(), kAttribute, acl.data(), acl.size(), 0) != 0)
    GTEST_SKIP() << "the file system has no ACLs";
  summary("botrys kmeans in.csv -k 2 -o out.csv");
  std::string actual(acl.size(), '\0');
  getxattr(path.c_str(), kAttribute, actual.data(), actual.size());
  EXPECT_EQ(actual, acl);
}

TEST_F(CliSafety, AClosedPipeLeavesNoTemporaryFile) {
  summary(
      "botrys generate blobs --rows 100000 -o x.npy > /dev/null; botrys fuzzy x.npy -k 2 --save-model "
      "m.json");
  folder.shell("botrys predict m.json x.npy -o - --memberships shares.csv | head -1");
  EXPECT_THAT(folder.names(), Not(Contains(HasSubstr("shares.csv"))));
}

TEST_F(CliSafety, EscapedCellsAreCountedAndQuotedTextIsKept) {
  folder.write("a.csv", "phone,name,a\n+351 965802099,\" x \",1\n=1+1,y,2\n");
  const Scratch::Run run = folder.shell("botrys kmeans a.csv -k 1 -o -");
  EXPECT_THAT(run.out, HasSubstr("\n'+351 965802099,\" x \",1,0\n"));
  EXPECT_THAT(run.err, AllOf(HasSubstr("2 cells"), HasSubstr("--no-formula-escape")));
  EXPECT_THAT(folder.shell("botrys kmeans a.csv -k 1 -o - --no-formula-escape").out,
              HasSubstr("\n=1+1,y,2,0\n"));
}

TEST_F(CliSafety, WorkPastTheMemoryLimitIsRejectedFirst) {
  std::vector<std::int32_t> labels(250'000);
  std::iota(labels.begin(), labels.end(), 0);
  folder.write("labels.npy", npy_bytes("<i4", "(250000,)", raw_bytes(labels)));
  expect_failure("botrys compare labels.npy labels.npy --memory-limit 20M", 1, "the limit is 20.0 MiB");
  summary("botrys generate uniform --rows 400000 --cols 4 -o x.npy");
  for (const char* job : {"kmeans x.npy -k 2 --type x0=rank", "standardize x.npy --method mad",
                          "kmeans x.npy -k 2 --report r.html"})
    expect_failure(fmt::format("botrys {} -o out.npy --memory-limit 16M", job), 1, "the limit is 16.0 MiB");
  EXPECT_THAT(folder.names(), Not(Contains("out.npy")));
}

TEST_F(CliSafety, OmpNumThreadsLimitsTheThreads) {
  EXPECT_THAT(folder.shell("OMP_NUM_THREADS=1 botrys kmeans in.csv -k 2 --device cpu").out,
              HasSubstr("cpu, 1 thread\n"));
}

TEST_F(CliSafety, ControlCharactersDoNotReachTheTerminal) {
  folder.write("a.csv",
               "a\xc2\x9b"
               "b\xe2\x80\xae"
               "c\xe2\x80\xac,d\n1,2\n3,4\n");
  EXPECT_THAT(folder.shell("botrys kmeans a.csv -k 1").out, HasSubstr("a\\u009bb\\u202ec\\u202c"));
}

TEST_F(CliSafety, AMistypedCommandGetsASuggestion) {
  expect_failure("botrys kmaens in.csv -k 2", 2, "unknown command 'kmaens'; did you mean 'kmeans'?");
}

TEST_F(CliSafety, NoOptionIsIgnored) {
  for (const auto& [job, option] :
       {std::pair("kmeans in.csv -k 2 --column-weights height=2", "column weights"),
        {"kmeans in.csv -k 2 --axes 1,2", "--axes"},
        {"generate uniform --spread 2", "--spread"}})
    expect_failure(fmt::format("botrys {}", job), 2, option);
  summary("botrys generate uniform --rows 200 -o x.npy");
  const json fit = summary("botrys overlap x.npy -k 3 --overlap 0 --outliers 0.1");
  EXPECT_EQ(fit["rows_in_several"], 0);
  EXPECT_EQ(fit["rows_in_none"], 20);
}

TEST_F(CliSafety, TheReportAccountsForMissingCells) {
  std::string text = "x,answer\n";
  for (int r = 0; r < 200; ++r)
    text += fmt::format("{},{}\n", r < 100 ? r % 5 : 1000 + r % 5,
                        r >= 100      ? "no"
                        : r % 10 == 0 ? "yes"
                                      : "");
  folder.write("a.csv", text);
  summary("botrys pam a.csv -k 2 --metric gower --report r.html");
  EXPECT_THAT(folder.read("r.html"),
              AllOf(HasSubstr("is missing in 90%"), Not(HasSubstr("100% of its rows, against"))));
  summary("botrys kmeans a.csv -k 2 --columns x --missing mean --report r.html");
  EXPECT_THAT(folder.read("r.html"), Not(HasSubstr("cells filled")));
}

TEST_F(CliSafety, AMedoidsValueIsDrawnUnrounded) {
  folder.write("a.csv", "x,y\n-4,1\n-3,2\n-2,3\n5000,1\n5001,2\n5002,3\n");
  summary("botrys pam a.csv -k 2 --plot profiles=p.svg");
  EXPECT_THAT(folder.read("p.svg"), HasSubstr("cluster 0: -3<"));
}

}  // namespace
}  // namespace botrys::test
