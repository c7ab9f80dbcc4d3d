// File descriptors and their errors.
#pragma once

#include <botrys/error.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace botrys {

class Descriptor {
 public:
  explicit Descriptor(int descriptor = -1) : descriptor_(descriptor) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  int get() const { return descriptor_; }

  /// Returns false if closing the old descriptor reported an error.
  bool reset(int descriptor = -1) {
    const int old = std::exchange(descriptor_, descriptor);
    return old < 0 || close(old) == 0;
  }

 private:
  int descriptor_;
};

[[noreturn]] inline void throw_file_error(std::string_view action, std::string_view path, int code = errno) {
  throw FileError(fmt::format("{} {}: {}", action, path, std::generic_category().message(code)));
}

inline void write_all(const Descriptor& file, std::string_view bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t count = write(file.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) throw_file_error("cannot write", path);
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

}  // namespace botrys
