// The command line under mpirun, under a memory cap, and after a kill.
#include <fmt/format.h>

#include "tests/support/cli.h"

namespace botrys::test {
namespace {

using testing::HasSubstr;

class Scale : public Cli {
 protected:
  // The summary without what depends on the run, and then the output.
  std::pair<json, std::string> outcome(const std::string& command) {
    json result = summary("rm -f out.npy; " + command + " -o out.npy");
    for (const char* key : {"seconds", "ranks", "notices"}) result.erase(key);
    return {result, folder.read("out.npy")};
  }
};

class Ranks : public Scale {
 protected:
  void SetUp() override {
    if (std::string_view(BOTRYS_MPIEXEC).empty()) GTEST_SKIP() << "this build has no MPI module";
    Scale::SetUp();
  }

  static std::string launch(int ranks) {
    return fmt::format(
        "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 "
        "OMPI_MCA_pml=ob1 "
        "OMPI_MCA_btl=self,vader timeout 100 " BOTRYS_MPIEXEC " -n {} ",
        ranks);
  }
};

TEST_F(Ranks, KMeansGivesTheSameBytesOnAnyNumber) {
  summary(
      "botrys generate uniform --rows 700 --cols 3 -o few.npy > /dev/null; botrys generate blobs --rows "
      "40000 --cols 9 -k 7 --spread 5 -o many.csv");
  ASSERT_EQ(folder.shell("sed -i '500s/^[^,]*//; 30000s/[^,]*$/NA/' many.csv").code, 0);
  for (const char* job : {"few.npy -k 2..6 --weights x2", "many.csv -k 7 --standardize mad --metric cosine",
                          "few.npy -k 5 --weights x2 --init minibatch",
                          "many.csv -k 20 --metric cosine --algorithm minibatch --epochs 1.5"}) {
    const auto expected = outcome(fmt::format("botrys kmeans {}", job));
    for (const int ranks : {2, 3, 4})
      EXPECT_TRUE(outcome(fmt::format("{} botrys kmeans {} --mpi", launch(ranks), job)) == expected)
          << job << ", " << ranks;
  }
}

TEST_F(Ranks, TheOtherMethodsAgree) {
  summary(
      "botrys generate blobs --rows 900 --cols 3 --precision 64 -o x.npy > /dev/null; botrys kmeans x.npy -k "
      "3 -o labels.npy");
  for (const char* job : {"pam x.npy -k 4", "distance x.npy --condensed", "hclust x.npy -k 3"})
    EXPECT_TRUE(outcome(fmt::format("{} botrys {} --mpi", launch(3), job)) ==
                outcome(fmt::format("botrys {}", job)))
        << job;
  for (const auto& [job, key] : {std::pair("gmm x.npy -k 1..3 --models VVV,EII", "loglik"),
                                 {"fuzzy x.npy -k 3", "objective"},
                                 {"silhouette x.npy --labels labels.npy", "average"}}) {
    const json divided = summary(fmt::format("{} botrys {} --mpi --report r.html", launch(3), job)),
               whole = summary(fmt::format("botrys {}", job));
    EXPECT_NEAR(divided[key].get<double>() / whole[key].get<double>(), 1, 1e-10) << job;
    EXPECT_EQ(divided["sizes"], whole["sizes"]) << job;
    EXPECT_EQ(divided["ranks"], 3) << job;
  }
}

TEST_F(Ranks, AnErrorOnOneEndsAllWithOneMessage) {
  summary("botrys generate uniform --rows 2000 -o x.csv");
  for (const auto& [job, code, cause] :
       {std::tuple("sed '1900s/^/oops/' x.csv > bad.csv; {} botrys kmeans bad.csv -k 2 --mpi", 1,
                   "line 1900"),
        {"{} botrys kmeans x.csv --mpi -k 2 -o nowhere/out.csv", 1, "cannot write"},
        {"{} botrys pam x.csv --mpi -k 2 -o nowhere/out.csv", 1, "cannot write"},
        {"{} botrys distance x.csv --mpi -o /dev/full", 1, "cannot write"},
        {"{} botrys kmeans x.csv --mpi --nonsense", 2, "--nonsense"},
        {"{} sh -c 'botrys kmeans x.csv --mpi -k 2 --seed $$'", 2, "different commands"}}) {
    const Scratch::Run run = folder.shell(fmt::format(fmt::runtime(job), launch(3)));
    EXPECT_EQ(run.code, code) << job;
    EXPECT_THAT(run.err, HasSubstr(cause));
    EXPECT_EQ(run.err.find("botrys: "), run.err.rfind("botrys: ")) << run.err;
  }
}

TEST_F(Ranks, MpiStartsOnlyOnRequest) {
  const Scratch::Run run = folder.shell(launch(2) +
                                        "sh -c '[ ${OMPI_COMM_WORLD_RANK:-$PMI_RANK} = 1 ] || { botrys "
                                        "--version && botrys kmeans in.csv -k 2; }'");
  EXPECT_EQ(run.code, 0);
  EXPECT_THAT(run.err, HasSubstr("give --mpi"));
  EXPECT_FALSE(summary("PMI_SIZE=2 BOTRYS_MPI=0 botrys kmeans in.csv -k 2 --mpi").contains("ranks"));
  expect_failure("PMI_SIZE=4 botrys kmeans in.csv -k 2 --mpi", 1, "started 4 processes");
}

TEST_F(Ranks, DifferentFilesAreRejected) {
  summary(
      "mkdir 0 1; botrys generate uniform -o 0/x.npy > /dev/null; botrys generate uniform --seed 1 -o "
      "1/x.npy");
  const Scratch::Run run = folder.shell(
      launch(2) + "sh -c 'cd ${OMPI_COMM_WORLD_RANK:-$PMI_RANK}; botrys kmeans x.npy -k 2 --mpi'");
  EXPECT_EQ(run.code, 1);
  EXPECT_THAT(run.err, HasSubstr("x.npy differs between the ranks"));
}

TEST_F(Scale, APlainRunLoadsNeitherMpiNorCuda) {
  EXPECT_EQ(folder.shell("LD_DEBUG=files botrys kmeans in.csv -k 2 2>&1 | grep -c 'libmpi\\|libcuda'").out,
            "0\n");
}

TEST_F(Scale, AFileOfFourTimesTheLimitStreams) {
#ifdef __SANITIZE_ADDRESS__
  const std::string cap;  // The sanitizer maps far more.
#else
  const std::string cap = "prlimit --data=25000000 --stack=1000000 ";
#endif
  summary("botrys generate blobs --rows 400000 --cols 64 -k 3 -o big.npy");
  for (const char* job : {"kmeans big.npy -k 3 --max-iter 2",
                          "kmeans big.npy -k 3 --max-iter 1 --standardize x5=std --exclude x9"}) {
    EXPECT_TRUE(outcome(fmt::format("{}botrys {} --threads 2 --memory-limit 24M", cap, job)) ==
                outcome(fmt::format("botrys {}", job)))
        << job;
  }
  const std::string mixture = "botrys gmm big.npy -k 3 --models VVI --max-iter 1 --threads 2 --restarts 1";
  EXPECT_TRUE(outcome(mixture + " --memory-limit 24M").second == outcome(mixture).second);
  expect_failure("botrys kmeans big.npy -k 3 --memory-limit 2M", 1, "needs");
}

TEST_F(Scale, AKilledRunResumes) {
  summary("botrys generate uniform --rows 30000 -o x.npy");
  const std::string job = "botrys kmeans x.npy -k 20 --restarts 12 --tol 0";
  for (const char* signal : {"TERM", "KILL"}) {
    folder.shell(
        fmt::format("rm -f c; {} --checkpoint c & until [ $(stat -c %s c || echo 0) -gt 4000 ] || ! kill -0 "
                    "$!; do :; done; kill -{} $!; wait",
                    job, signal));
    EXPECT_TRUE(outcome(job + " --checkpoint c") == outcome(job)) << signal;
  }
  expect_failure(job + " --checkpoint c --standardize std", 1, "of other data");
  expect_failure(job + " --checkpoint in.csv", 1, "is not a checkpoint");
  expect_failure(job + " --checkpoint x.npy", 2, "would replace the input");
}

}  // namespace
}  // namespace botrys::test
