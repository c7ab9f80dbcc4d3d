#include "host/io/output_file.h"

#include <botrys/output.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>

#include "host/text.h"

namespace botrys {
namespace {

constexpr std::string_view kCannotWrite = "cannot write";

constexpr const char* kAclAttribute = "system.posix_acl_access";

// The descriptor of this process that `path` names, as /dev/fd/1 does; otherwise -1.
int find_descriptor(const std::filesystem::path& path) {
  if (path == "-") return STDOUT_FILENO;
  const double number = number_argument(path.filename().native());
  std::error_code error;
  return number >= 0 && number <= INT32_MAX &&
                 std::filesystem::equivalent(path.parent_path(), "/proc/self/fd", error)
             ? static_cast<int>(number)
             : -1;
}

// Where a chain of symbolic links ends or reaches a descriptor, whether or not a file is there yet.
std::filesystem::path follow_links(std::filesystem::path path) {
  std::error_code error;
  for (int hops = 0; hops < 40 && find_descriptor(path) < 0 && std::filesystem::is_symlink(path, error);
       ++hops) {
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  }
  return path;
}

// Throws FileError if rename() could not replace the existing file `target`.
void check_replaceable(const std::filesystem::path& target, const struct stat& file_status,
                       const std::string& path) {
  struct statx status {};
  if (statx(AT_FDCWD, target.c_str(), 0, 0, &status) == 0 &&
      (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0)
    throw FileError(
        fmt::format("cannot write {}: it is a mount point, which cannot be replaced atomically; mount its "
                    "directory instead",
                    path));
  struct stat directory {};
  const uid_t user = geteuid();
  if (stat((target.parent_path() / ".").c_str(), &directory) == 0 && (directory.st_mode & S_ISVTX) != 0 &&
      user != 0 && user != directory.st_uid && user != file_status.st_uid)
    throw_file_error(kCannotWrite, path, EPERM);
}

// Gives `file` the owners, mode and access control list of `old_path`, or less access where that is
// impossible.
void copy_access(const Descriptor& file, const std::filesystem::path& old_path, const struct stat& old) {
  const bool has_same_group = fchown(file.get(), old.st_uid, old.st_gid) == 0 ||
                              fchown(file.get(), static_cast<uid_t>(-1), old.st_gid) == 0;
  std::vector<char> acl(XATTR_SIZE_MAX);
  const ssize_t acl_bytes = getxattr(old_path.c_str(), kAclAttribute, acl.data(), acl.size());
  if (acl_bytes > 0 && has_same_group && fsetxattr(file.get(), kAclAttribute, acl.data(), acl_bytes, 0) == 0)
    return;
  fremovexattr(file.get(), kAclAttribute);  // It may have inherited one from the directory.
  // A list can deny a user what the mode grants others, and its mask stands in the group's bits.
  fchmod(file.get(), old.st_mode & (acl_bytes > 0    ? 0700
                                    : has_same_group ? 0777
                                                     : 0700 | (old.st_mode >> 3 & 07)));
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)), target_(follow_links(path_)) {
  struct stat old {};
  const int descriptor = find_descriptor(target_);
  replaces_ = descriptor < 0 && stat(path_.c_str(), &old) == 0;
  if (descriptor >= 0 || (replaces_ && !S_ISREG(old.st_mode))) {
    file_.reset(descriptor >= 0 ? dup(descriptor) : open(path_.c_str(), O_WRONLY | O_CLOEXEC));
    if (file_.get() < 0) throw_file_error(kCannotWrite, path_);
    if ((fcntl(file_.get(), F_GETFL) & O_ACCMODE) == O_RDONLY) throw_file_error(kCannotWrite, path_, EBADF);
    return;
  }
  if (replaces_ ? access(path_.c_str(), W_OK) != 0 : errno != ENOENT) throw_file_error(kCannotWrite, path_);
  if (!target_.has_filename()) throw_file_error(kCannotWrite, path_, ENOENT);
  if (replaces_) check_replaceable(target_, old, path_);
  std::uint32_t salt = 0;  // std::random_device asks CPUID, which takes long in a virtual machine.
  if (getentropy(&salt, sizeof salt) != 0) throw_file_error(kCannotWrite, path_);
  const auto temporary = target_.parent_path() / fmt::format(".botrys-{}-{:08x}.tmp", getpid(), salt);
  file_.reset(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces_ ? 0600 : 0666));
  if (file_.get() < 0) throw_file_error(kCannotWrite, path_);
  temporary_ = temporary;
  if (replaces_) copy_access(file_, target_, old);
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::require_space(double bytes) const {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(temporary_, error);
  if (error || space.capacity == 0 || bytes <= static_cast<double>(space.free)) return;
  throw FileError(fmt::format("cannot write {}: it needs at least {}, and the disk has {} of space left",
                              path_, format_bytes(static_cast<Index>(std::min(bytes, 0x1p62))),
                              format_bytes(static_cast<Index>(space.free))));
}

void OutputFile::write(std::string_view bytes) { write_all(file_, bytes, path_); }

void OutputFile::rewrite_start(std::string_view bytes) {
  if (lseek(file_.get(), 0, SEEK_SET) != 0) throw_file_error(kCannotWrite, path_);
  write(bytes);
}

void OutputFile::commit() {
  // An old file gives way only to one that is on the disk.
  if (!temporary_.empty() && replaces_ && fdatasync(file_.get()) != 0) throw_file_error(kCannotWrite, path_);
  if (!file_.reset()) throw_file_error(kCannotWrite, path_);
  if (!temporary_.empty() && rename(temporary_.c_str(), target_.c_str()) != 0)
    throw_file_error(kCannotWrite, path_);
  temporary_.clear();
}

void write_file(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

void check_writable(const std::string& path, FileKind kind) {
  constexpr std::array<std::string_view, 4> kAdvice{".csv, .tsv or .npy", ".json for a model",
                                                    ".svg for a plot", ".html for a report"};
  constexpr std::array<std::pair<std::string_view, FileKind>, 7> kOwn{{{".csv", FileKind::table},
                                                                       {".tsv", FileKind::table},
                                                                       {".npy", FileKind::table},
                                                                       {".json", FileKind::model},
                                                                       {".svg", FileKind::plot},
                                                                       {".html", FileKind::report},
                                                                       {".htm", FileKind::report}}};
  const auto refuse = [&](std::string_view extension) {
    if (has_extension(path, extension))
      throw UsageError(fmt::format("cannot write {} files; use {}", extension,
                                   kAdvice.at(static_cast<std::size_t>(kind))));
  };
  for (const auto& [extension, owner] : kOwn) {
    if (owner != kind) refuse(extension);
  }
  for (const char* other : {".xlsx", ".xls", ".ods", ".parquet", ".npz", ".zip", ".gz", ".zst", ".png",
                            ".pdf", ".jpg", ".jpeg", ".eps"})
    refuse(other);
  std::error_code error;
  if (std::filesystem::is_fifo(path, error)) return;  // Its reader would take the probe for the output.
  const OutputFile probe(path);
}

bool has_extension(const std::string& path, std::string_view extension) {
  return equal_ignoring_case(std::filesystem::path(path).extension().string(), extension);
}

}  // namespace botrys
