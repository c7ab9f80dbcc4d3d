// A fixture that runs the command line as a process, in a folder with a small table.
#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/files.h"

namespace botrys::test {

using nlohmann::json;

class Cli : public testing::Test {
 protected:
  void SetUp() override {
    folder.write("in.csv", "name,height,mass\nA,1,10\nB,2,12\nC,NA,5\nD,21,30\nE,23,30\n");
  }

  json summary(const std::string& command) {
    const Scratch::Run run = folder.shell(command + " --json");
    EXPECT_EQ(run.code, 0) << run.err;
    return json::parse(run.out);
  }

  void expect_failure(const std::string& command, int code, const std::string& cause) {
    const Scratch::Run run = folder.shell(command);
    EXPECT_EQ(run.code, code) << command;
    EXPECT_EQ(run.out, "") << command;
    const std::string last_line = run.err.substr(run.err.rfind("botrys: "));
    EXPECT_THAT(last_line, testing::HasSubstr(cause)) << command;
    EXPECT_EQ(std::count(last_line.begin(), last_line.end(), '\n'), 1) << command;
  }

  Scratch folder;
};

}  // namespace botrys::test
