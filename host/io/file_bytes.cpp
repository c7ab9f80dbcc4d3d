#include "host/io/file_bytes.h"

#include <botrys/error.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <iconv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/io/descriptor.h"
#include "host/text.h"

namespace botrys {
namespace {

// Linux maps this much around a fault.
constexpr std::size_t kFaultAroundBytes = 64 << 10;

}  // namespace

FileReader::FileReader(const Runtime& runtime, std::string path)
    : runtime_(runtime),
      path_(std::move(path)),
      file_(path_ == "-" ? dup(STDIN_FILENO) : open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status {};
  if (file_.get() < 0 || fstat(file_.get(), &status) != 0) throw_file_error("cannot open", path_);
  if (S_ISREG(status.st_mode) && lseek(file_.get(), 0, SEEK_CUR) == 0) size_ = status.st_size;
  if (size_ == 0) return;
  const auto file = std::make_shared<Descriptor>(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));
  watch_ = runtime.watch_input([file, status, path = path_] {
    struct stat now {};
    if (fstat(file->get(), &now) == 0 &&
        (now.st_size != status.st_size || now.st_mtim.tv_sec != status.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != status.st_mtim.tv_nsec))
      throw InputError(
          fmt::format("{} changed while it was being read; run again when it is complete", path));
  });
}

bool FileReader::append(std::string& text, std::size_t count) {
  std::size_t filled = text.size();
  text.resize(filled + count);
  while (filled < text.size()) {
    const ssize_t got = read(file_.get(), &text[filled], text.size() - filled);
    if (got == 0) return text.resize(filled), false;
    if (got < 0 && errno != EINTR) throw_file_error("cannot read", path_);
    if (size_ == 0) runtime_.progress("reading", 0, 0);  // The caller may stop a wait for a pipe.
    if (got > 0) filled += static_cast<std::size_t>(got);
  }
  return true;
}

FileBytes::FileBytes(FileReader& reader, std::string begun) : mapped_(reader.size_ > 0) {
  if (mapped_) {
    const auto size = static_cast<std::size_t>(reader.size_);
    void* mapping = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, reader.file_.get(), 0);
    if (mapping == MAP_FAILED) throw_file_error("cannot map", reader.path_);
    bytes_ = {static_cast<const char*>(mapping), size};
    watch_ = reader.watch_;
    guard_.emplace(bytes_);
    return;
  }
  copy_ = std::move(begun);
  for (bool more = true; more;) {
    more = reader.append(copy_, 1 << 16);
    reader.runtime_.require_memory(std::ssize(copy_), "the input so far");
  }
  bytes_ = copy_;
}

FileBytes::~FileBytes() {
  guard_.reset();
  if (mapped_) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

// MADV_POPULATE_READ is slower, as it visits every page, even one that is mapped.
void FileBytes::prefetch(std::string_view part) const {
  const volatile char* const bytes = part.data();
  for (std::size_t at = 0; mapped_ && at < part.size(); at += kFaultAroundBytes) static_cast<void>(bytes[at]);
}

void FileBytes::release(std::string_view part) const {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* begin = const_cast<char*>(part.data());
  std::size_t size = part.size();
  if (mapped_ && std::align(page, page, begin, size) != nullptr)
    madvise(begin, size / page * page, MADV_DONTNEED);
}

Utf8Converter::Utf8Converter(std::string encoding, std::string source)
    : encoding_(std::move(encoding)), source_(std::move(source)) {
  iconv_t opened = iconv_open("UTF-8", encoding_.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1)
    throw UsageError(fmt::format("unknown encoding {}", quote(encoding_)));
  converter_.reset(opened, iconv_close);
}

std::string Utf8Converter::convert(std::string_view bytes, bool last) {
  if (!waiting_.empty()) bytes = waiting_.append(bytes);
  std::string text;
  std::vector<char> piece(1 << 16);
  char* in = const_cast<char*>(bytes.data());
  std::size_t left = bytes.size();
  int error = 0;
  while (left > 0 && (error == 0 || error == E2BIG)) {
    char* out = piece.data();
    std::size_t room = piece.size();
    error = iconv(converter_.get(), &in, &left, &out, &room) == static_cast<std::size_t>(-1) ? errno : 0;
    text.append(piece.data(), out);
  }
  lines_ += std::ranges::count(text, '\n');
  if (left > 0 && (last || error != EINVAL))
    throw InputError(fmt::format("{}, line {}: the text is not {}", source_, lines_ + 1, encoding_));
  waiting_ = std::string(in, left);
  return text;
}

}  // namespace botrys
