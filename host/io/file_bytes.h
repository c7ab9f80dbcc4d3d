// The bytes of an input file: mapped if it is a regular file, and otherwise read into memory.
#pragma once

#include <string>
#include <string_view>

#include "host/io/descriptor.h"
#include "host/io/mapping_guard.h"
#include "host/runtime.h"

namespace botrys {

/// A file that is read from front to back. "-" is standard input.
class FileReader {
 public:
  FileReader(const Runtime& runtime, std::string path);

  /// Its size if it can be mapped, and otherwise 0.
  Index mappable_size() const { return size_; }

  /// Adds so many bytes to `text`, and returns false if the file ended before that.
  bool append(std::string& text, std::size_t count);

 private:
  friend class FileBytes;
  const Runtime& runtime_;
  std::string path_;
  Descriptor file_;
  Index size_ = 0;
  std::shared_ptr<const void> watch_;  // Of a regular file, for Runtime::verify_inputs.
};

class FileBytes {
 public:
  /// `begun` is what the reader has given already.
  explicit FileBytes(FileReader& reader, std::string begun = {});
  explicit FileBytes(std::string bytes) : copy_(std::move(bytes)), bytes_(copy_) {}
  FileBytes(const FileBytes&) = delete;
  FileBytes& operator=(const FileBytes&) = delete;
  ~FileBytes();

  std::string_view bytes() const { return bytes_; }

  /// Hints that a part will be read soon, or not for a long time. Either way it stays readable.
  void prefetch(std::string_view part) const;
  void release(std::string_view part) const;

 private:
  std::string copy_;
  std::string_view bytes_;
  bool mapped_ = false;
  std::shared_ptr<const void> watch_;
  std::optional<MappingGuard> guard_;
};

/// Converts text to UTF-8 with iconv, piece by piece.
class Utf8Converter {
 public:
  /// `source` names the text in messages.
  Utf8Converter(std::string encoding, std::string source);

  /// Unless the piece is the last, a character that it cuts in two waits for the next.
  std::string convert(std::string_view bytes, bool last);

 private:
  std::string encoding_, source_, waiting_;
  std::shared_ptr<void> converter_;
  Index lines_ = 0;
};

}  // namespace botrys
