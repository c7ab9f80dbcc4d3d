// The command line, run as a process.
#include "tests/support/cli.h"
#include "tests/support/backends.h"

namespace botrys::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(Cli, TheSummaryIsForPeople) {
  const Scratch::Run run = folder.shell("botrys kmeans in.csv -k 2 -o out.csv");
  EXPECT_THAT(run.out,
              AllOf(HasSubstr("4 rows (1 dropped) x 2 columns"), HasSubstr("cluster  size  height  mass"),
                    HasSubstr("      1     2      22    30"), HasSubstr("WGSS: 4.5"),
                    HasSubstr("Device: cpu"), HasSubstr("Time: ")));
  EXPECT_THAT(run.err,
              AllOf(HasSubstr("'name'"), HasSubstr("dropped 1 of 5 rows"), testing::Not(HasSubstr("\r"))));
  EXPECT_EQ(folder.read("out.csv"),
            "name,height,mass,cluster\nA,1,10,0\nB,2,12,0\nC,NA,5,\nD,21,30,1\nE,23,30,1\n");
}

TEST_F(Cli, JsonHasTheDocumentedKeys) {
  const json result = summary("cat in.csv | botrys kmeans - -k 2");
  const json expected =
      json::parse(R"({"command": "kmeans", "device": "cpu", "rows": 4, "rows_dropped": 1, "k": 2,
      "columns": ["height", "mass"], "sizes": [2, 2], "centers": [[1.5, 11], [22, 30]], "wgss": 4.5, "iterations": 2, "converged": true})");
  for (const auto& [key, value] : expected.items()) EXPECT_EQ(result.at(key), value) << key;
  EXPECT_EQ(result.at("version").get<std::string>(), version());
  for (const char* stage : {"read", "compute", "write"})
    EXPECT_TRUE(result.at("seconds").at(stage).is_number());
}

TEST_F(Cli, AStartFileIsMatchedByNameAndSetsK) {
  folder.write("start.csv", "mass,height\n30,20\n10,1\n");
  EXPECT_EQ(summary("botrys kmeans in.csv --init start.csv").at("centers"),
            json::parse("[[22, 30], [1.5, 11]]"));
}

TEST_F(Cli, ARangeListsEveryFitAndSuggestsOne) {
  ASSERT_EQ(folder.shell("botrys generate blobs --rows 500 --cols 6 -k 5 -o blobs.npy").code, 0);
  const json result = summary("botrys kmeans blobs.npy -k 2..10");
  EXPECT_EQ(result.at("k"), 5);
  ASSERT_EQ(result.at("sweep").size(), 9);
  EXPECT_EQ(result.at("sweep")[3].at("wgss"), result.at("wgss"));
  EXPECT_THAT(folder.shell("botrys kmeans blobs.npy -k 2..10").out, HasSubstr("Suggested k = 5"));
}

TEST_F(Cli, BadUsageGivesCode2) {
  expect_failure("botrys kmeans in.csv", 2, "-k is required");
  expect_failure("botrys kmeans in.csv -k 0", 2, "-k takes a whole number from 1 on, not '0'");
  expect_failure("botrys kmeans in.csv -k 5..2", 2, "-k");
  expect_failure("botrys kmeans in.csv -k 2 --frobnicate", 2, "--frobnicate");
  expect_failure("botrys kmeans in.csv -k 2 --device tpu", 2, "unknown device");
  expect_failure("botrys kmeans in.csv -k 2 --memory-limit lots", 2, "--memory-limit");
  expect_failure("botrys kmeans in.csv -k 2 -o ./in.csv", 2, "would replace the input");
}

TEST_F(Cli, BadInputGivesCode1AndOverwritesNothing) {
  folder.write("out.csv", "precious");
  folder.write("inf.npy", npy_bytes("<f8", "(2, 2)", raw_bytes<double>({1, 2, 3, HUGE_VAL})));
  folder.write("zero.csv", "a,b\n1,2\nNA,1\n0,0\n");
  expect_failure("botrys kmeans absent.csv -k 2 -o out.csv", 1, "cannot open absent.csv");
  expect_failure("botrys kmeans inf.npy -k 2 -o out.csv", 1,
                 "inf.npy, row 1, column 'x1': the value is infinite");
  expect_failure("botrys kmeans zero.csv -k 1 --metric cosine -o out.csv", 1,
                 "zero.csv, line 4: every value is zero");
  expect_failure("botrys kmeans in.csv -k 9 -o out.csv", 1, "k is 9");
  expect_failure("botrys kmeans in.csv -k 2 --memory-limit 100 -o out.csv", 1, "and the limit is 100 bytes");
  expect_failure("botrys kmeans in.csv -k 2 --device cuda:99 -o out.csv", 1, "cannot use cuda:99");
  expect_failure("botrys kmeans in.csv -k 2 -o absent/out.csv", 1, "cannot write absent/out.csv");
  expect_failure("botrys kmeans in.csv -k 2 -o /dev/full", 1, "No space left");
  expect_failure("botrys kmeans in.csv -k 2 >/dev/full", 1, "No space left");
  expect_failure("ulimit -f 8; botrys generate uniform --rows 9000 -o out.csv", 1, "cannot write out.csv");
  EXPECT_EQ(folder.read("out.csv"), "precious");
  EXPECT_THAT(folder.names(), ElementsAre("in.csv", "inf.npy", "out.csv", "zero.csv"));
}

TEST_F(Cli, ASignalDuringAWriteLeavesNoFile) {
  for (const auto& [signal, code] : {std::pair("INT", 130), std::pair("TERM", 143)}) {
    const Scratch::Run run = folder.shell(std::string(R"(
        ulimit -f 4000000
        env --default-signal botrys generate uniform --rows 1e9 -o big.csv &
        until ls -A | grep -q tmp; do sleep 0.01; done
        kill -)") + signal + " $!; wait $!");
    EXPECT_EQ(run.code, code);
    EXPECT_THAT(folder.names(), ElementsAre("in.csv"));
  }
}

TEST_F(Cli, DevicesListsTheCpuAndAGpuOrTheReason) {
  const json devices = summary("botrys devices").at("devices");
  ASSERT_GE(devices.size(), 2);
  EXPECT_EQ(devices[0].at("features"), cpu_backends());
  EXPECT_EQ(devices[1].at("usable"), devices[1].at("reason").get<std::string>().empty());
  EXPECT_EQ(summary("BOTRYS_SIMD=" + cpu_backends().back() + " botrys devices")
                .at("devices")[0]
                .at("features")
                .size(),
            1);
}

class CliOn : public OnBackend {};

TEST_P(CliOn, TheGpuWritesTheSameBytesAsTheCpu) {
  const Scratch::Run run = Scratch().shell(R"(set -e
      botrys generate blobs --rows 900 --cols 5 --spread 6 -o in.csv
      botrys kmeans in.csv -k 4 --restarts 1 --device cpu -o cpu.csv
      botrys kmeans in.csv -k 4 --restarts 1 --device cuda -o gpu.csv
      cmp cpu.csv gpu.csv)");
  EXPECT_EQ(run.code, 0) << run.err;
  EXPECT_THAT(run.out, HasSubstr("Device: cuda:0"));
}

INSTANTIATE_TEST_SUITE_P(All, CliOn, testing::Values("cuda"), backend_name);

}  // namespace
}  // namespace botrys::test
