#include "tests/support/files.h"

#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace botrys::test {

Scratch::Scratch() {
  std::string pattern = std::filesystem::temp_directory_path() / "botrys-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make a scratch folder");
  folder_ = pattern;
}

Scratch::~Scratch() {
  std::error_code error;
  std::filesystem::remove_all(folder_, error);
}

std::string Scratch::write(const std::string& name, std::string_view bytes) const {
  std::filesystem::create_directories((folder_ / name).parent_path());
  std::ofstream(path(name), std::ios::binary) << bytes;
  return path(name);
}

std::string Scratch::read(const std::string& name) const {
  std::ostringstream bytes;
  bytes << std::ifstream(path(name), std::ios::binary).rdbuf();
  return bytes.str();
}

std::vector<std::string> Scratch::names() const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder_))
    names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

Scratch::Run Scratch::shell(const std::string& command) const {
  const Scratch streams;
  const std::string bin = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::string script =
      streams.write("script", "PATH='" + bin + "':$PATH; cd '" + folder_.string() + "'\n" + command);
  const std::string line =
      "bash '" + script + "' </dev/null >'" + streams.path("out") + "' 2>'" + streams.path("err") + "'";
  const int status = std::system(line.c_str());  // NOLINT(concurrency-mt-unsafe)
  return {WEXITSTATUS(status), streams.read("out"), streams.read("err")};
}

std::string npy_bytes(const std::string& type, const std::string& shape, std::string_view data,
                      bool fortran) {
  std::string header = "{'descr': '" + type + "', 'fortran_order': " + (fortran ? "True" : "False") +
                       ", 'shape': " + shape + ", }";
  header.resize(117, ' ');
  return std::string("\x93NUMPY\1\0\x76\0", 10) + header + "\n" + std::string(data);
}

}  // namespace botrys::test
