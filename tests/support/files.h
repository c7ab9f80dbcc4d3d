// Files and processes for tests.
#pragma once

#include <botrys/view.h>

#include <filesystem>
#include <string>
#include <vector>

namespace botrys::test {

/// A folder that is removed at the end.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string path(const std::string& name) const { return folder_ / name; }

  /// Returns the path.
  std::string write(const std::string& name, std::string_view bytes) const;
  std::string read(const std::string& name) const;

  /// The names in the folder, hidden ones too, in order.
  std::vector<std::string> names() const;

  struct Run {
    int code = 0;
    std::string out, err;
  };

  /// Runs a shell command in the folder, with this build's `botrys` on the path.
  Run shell(const std::string& command) const;

 private:
  std::filesystem::path folder_;
};

/// A version 1 .npy file.
std::string npy_bytes(const std::string& type, const std::string& shape, std::string_view data,
                      bool fortran = false);

template <class T>
std::string raw_bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

}  // namespace botrys::test
