// The command's mini-batch options, and its input of 16-bit and 8-bit arrays.
#include <fmt/format.h>

#include <bit>

#include "tests/support/cli.h"

namespace botrys::test {
namespace {

class KMeansCommand : public Cli {};

TEST_F(KMeansCommand, ReportsTheInitializationAndTheAlgorithm) {
  summary("botrys generate blobs --rows 2000 --cols 4 -k 5 -o x.npy");
  const json lloyd = summary("botrys kmeans x.npy -k 5");
  EXPECT_EQ(lloyd["init"], "kmeans++");
  EXPECT_EQ(lloyd["algorithm"], "lloyd");

  const json started = summary("botrys kmeans x.npy -k 5 --init minibatch");
  EXPECT_EQ(started["init"], "minibatch");
  EXPECT_EQ(started["converged"], true);
  EXPECT_EQ(started["sizes"], lloyd["sizes"]);

  const json minibatch = summary("botrys kmeans x.npy -k 5 --algorithm minibatch --epochs 0.5");
  EXPECT_EQ(minibatch["algorithm"], "minibatch");
  EXPECT_NEAR(minibatch["wgss"].get<double>() / lloyd["wgss"].get<double>(), 1, 0.05);
  expect_failure("botrys kmeans x.npy -k 5 --algorithm minibatch --epochs 0", 2, "epochs must be > 0");
  expect_failure("botrys kmeans x.npy -k 5 --algorithm elkan", 2, "lloyd|minibatch");
}

TEST_F(KMeansCommand, CompactArraysGiveTheResultOfFloat32) {
  std::vector<std::int8_t> integers;
  std::vector<float> floats;
  std::vector<std::uint16_t> bfloats;
  for (int i = 0; i < 300 * 12; ++i) {
    integers.push_back(static_cast<std::int8_t>(i * i % 251 - 125));
    floats.push_back(integers.back());
    bfloats.push_back(static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(floats.back()) >> 16));
  }
  folder.write("float32.npy", npy_bytes("<f4", "(300, 12)", raw_bytes(floats)));
  folder.write("int8.npy", npy_bytes("|i1", "(300, 12)", raw_bytes(integers)));
  folder.write("bfloat16.npy", npy_bytes("<V2", "(300, 12)", raw_bytes(bfloats)));
  for (const std::string options :
       {"", "--metric cosine", "--standardize std", "--exclude x3", "--silhouette"}) {
    const auto run_fit = [&](const std::string& name) {
      const json result =
          summary(fmt::format("botrys kmeans -k 6 -o out.csv --save-model model.json {} {}", name, options));
      return std::tuple(result["centers"], result["wgss"], folder.read("out.csv"), folder.read("model.json"));
    };
    const auto expected = run_fit("float32.npy");
    EXPECT_TRUE(run_fit("int8.npy") == expected) << options;
    EXPECT_TRUE(run_fit("bfloat16.npy") == expected) << options;
  }
}

TEST_F(KMeansCommand, ACompactFileStreamsIfItDoesNotFitBesideTheCenters) {
  std::vector<std::int8_t> values(std::size_t{40'000} * 64);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<std::int8_t>(i * i % 1009 % 251 - 125);
  folder.write("x.npy", npy_bytes("|i1", "(40000, 64)", raw_bytes(values)));
  const std::string command =
      "botrys kmeans x.npy -k 800 --restarts 1 --max-iter 0 --init random --threads 1 --device cpu";
  EXPECT_EQ(summary(command + " --memory-limit 5M")["wgss"], summary(command)["wgss"]);
}

}  // namespace
}  // namespace botrys::test
