// The file is a header and then records, each with a checksum. One that a kill cut short is dropped.
#include "host/scale/journal.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include "host/io/output_file.h"
#include "host/text.h"

namespace botrys {
namespace {

constexpr std::string_view kMagic = "botrys checkpoint\n";

struct Record {
  std::size_t key, size, checksum;
};

}  // namespace

std::unique_ptr<Journal> Journal::open(Runtime& runtime, const std::string& path,
                                       const std::function<std::size_t()>& data, std::size_t options) {
  if (path == "-") throw UsageError("a checkpoint must be a file");
  return path.empty() ? nullptr : std::make_unique<Journal>(runtime, path, data(), options);
}

Journal::Journal(Runtime& runtime, std::string path, std::size_t data, std::size_t options)
    : runtime_(runtime), team_(runtime.team()), path_(std::move(path)) {
  if (team_.rank() == 0) load(data, options);
  runtime_.journal = this;
}

Journal::~Journal() { runtime_.journal = nullptr; }

std::string Journal::read_at(Index offset, Index count) const {
  std::string bytes(count, '\0');
  Index done = 0;
  while (done < count) {  // One read gives less than 2 GiB.
    const ssize_t got = pread(file_.get(), &bytes[done], count - done, offset + done);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) throw_file_error("cannot read", path_);
    done += std::max<Index>(got, 0);
  }
  bytes.resize(done);
  return bytes;
}

void Journal::load(std::size_t data, std::size_t options) {
  const std::array<std::pair<std::string, const char*>, 4> lines{
      {{std::string(kMagic), "is not a checkpoint"},
       {fmt::format("version {}\n", version()), "is a checkpoint of another version of botrys"},
       {fmt::format("data {:016x}\n", data), "is the checkpoint of other data"},
       {fmt::format("options {:016x}\n", options), "is the checkpoint of other options"}}};
  std::error_code error;
  if (!std::filesystem::exists(path_, error) ||
      (std::filesystem::is_regular_file(path_, error) && std::filesystem::is_empty(path_, error)))
    write_file(path_, lines[0].first + lines[1].first + lines[2].first + lines[3].first);
  file_.reset(::open(path_.c_str(), O_RDWR | O_APPEND | O_CLOEXEC));
  if (file_.get() < 0) throw_file_error("cannot open", path_);
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw FileError(fmt::format("another run is using the checkpoint {}", path_));
  Index at = 0;
  for (const auto& [line, fault] : lines) {
    if (read_at(at, std::ssize(line)) != line)
      throw InputError(fmt::format("{} {}; name another file, or delete it to start anew", path_, fault));
    at += std::ssize(line);
  }
  const Index size = lseek(file_.get(), 0, SEEK_END);
  for (Record record{}; at + Index{sizeof record} <= size;
       at += static_cast<Index>(sizeof record + record.size)) {
    std::memcpy(&record, read_at(at, sizeof record).data(), sizeof record);
    const Index begin = at + Index{sizeof record}, count = static_cast<Index>(record.size);
    if (count < 0 || count > size - begin || hash_of(record.key, read_at(begin, count)) != record.checksum)
      break;
    steps_[record.key] = {begin, count};
  }
  if (ftruncate(file_.get(), at) != 0) throw_file_error("cannot write", path_);
  if (!steps_.empty())
    runtime_.notice(
        fmt::format("resuming from {}, with {} done", path_, counted(std::ssize(steps_), "step")));
}

std::string Journal::recall(std::size_t key) const {
  const auto found = steps_.find(key);
  std::string bytes = found == steps_.end() ? "" : read_at(found->second.first, found->second.second);
  team_.broadcast(bytes);
  return bytes;
}

void Journal::record(std::size_t key, std::string_view bytes) {
  if (team_.rank() != 0) return;
  const std::string whole =
      std::string(bytes_in(Record{key, bytes.size(), hash_of(key, bytes)})).append(bytes);
  write_all(file_, whole, path_);
}

}  // namespace botrys
