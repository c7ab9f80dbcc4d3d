// A file that appears whole or not at all.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "host/io/descriptor.h"

namespace botrys {

/// Writes to a hidden file beside the target, which takes the target's name at commit() and is removed
/// otherwise. Standard output ("-"), other descriptors, devices and pipes are written directly.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// Throws FileError now if the disk lacks this room.
  void require_space(double bytes) const;

  void write(std::string_view bytes);

  template <class T>
  void write_values(const T* values, std::size_t count) {
    write({reinterpret_cast<const char*>(values), count * sizeof(T)});
  }

  /// Writes over the first bytes. A pipe cannot take it.
  void rewrite_start(std::string_view bytes);

  void commit();

 private:
  std::string path_;
  std::filesystem::path target_, temporary_;
  Descriptor file_;
  bool replaces_ = false;
};

/// Writes a whole file at once.
void write_file(const std::string& path, std::string_view bytes);

/// Whether the name ends in this extension, in any letter case.
bool has_extension(const std::string& path, std::string_view extension);

}  // namespace botrys
