// Reading a mapped page past the end of a truncated file raises SIGBUS, which would end the process.
#pragma once

#include <string_view>

namespace botrys {

/// While it lives, such pages of `mapping` read as zeros; the file's size then shows the change. The first
/// guard installs a SIGBUS handler, which passes every other fault on to the previous handler.
class MappingGuard {
 public:
  explicit MappingGuard(std::string_view mapping);
  MappingGuard(const MappingGuard&) = delete;
  MappingGuard& operator=(const MappingGuard&) = delete;
  ~MappingGuard();

  struct Slot;

 private:
  Slot* slot_;
};

}  // namespace botrys
