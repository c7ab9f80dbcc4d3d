#include "cli/ranks.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <string_view>

namespace botrys::cli {
namespace {

std::shared_ptr<Communicator>& launched() {
  static std::shared_ptr<Communicator> communicator;
  return communicator;
}

std::string& get_mutable_launcher_notice() {
  static std::string notice;
  return notice;
}

// Collective. The empty call first lets a rank that has failed say so.
bool is_same_on_all_ranks(std::string_view bytes) {
  ranks()->together([] {});
  std::vector<Index> hashes(ranks()->size);
  hashes[ranks()->rank] = static_cast<Index>(std::hash<std::string_view>()(bytes) / 2);
  ranks()->add_up(hashes);
  return std::ranges::count(hashes, hashes[0]) == ranks()->size;
}

void require_one_command(std::span<char* const> arguments) {
  std::string line;
  for (const char* argument : arguments) line.append(argument).push_back('\0');
  if (!is_same_on_all_ranks(line))
    throw UsageError("the ranks were given different commands; leave out --mpi to run each on its own");
}

std::string hash_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string block(1 << 20, 0);
  std::size_t hash = 0;
  while (file.read(block.data(), std::ssize(block)).gcount() > 0)
    hash = 31 * hash + std::hash<std::string_view>()(std::string_view(block).substr(0, file.gcount()));
  return std::to_string(hash);
}

bool is_mpi_requested(std::span<char* const> arguments) {
  const char* variable = std::getenv("BOTRYS_MPI");  // NOLINT(concurrency-mt-unsafe): no thread has started.
  const std::string_view setting = variable != nullptr ? variable : "";
  const auto options_end = std::ranges::find(arguments, std::string_view("--"));
  const bool has_flag = std::find(arguments.begin(), options_end, std::string_view("--mpi")) != options_end;
  if (const int count = get_launched_process_count();
      count > 1 && setting != "1" && has_flag == (setting == "0")) {
    get_mutable_launcher_notice() = has_flag
                                        ? "BOTRYS_MPI=0 overrides --mpi, so this process runs the job alone"
                                        : fmt::format(
                                              "this is one of {} launched processes, and runs the job alone; "
                                              "give --mpi to divide one job among them",
                                              count);
  }
  return setting == "1" || (has_flag && setting != "0");
}

}  // namespace

const std::string& get_launcher_notice() { return get_mutable_launcher_notice(); }

// On a shared file system the status proves that it is one file, and no rank need read all of it.
void require_same_files(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (path.empty() || path == "-") continue;
    struct stat status {};
    const bool is_regular = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
    if (is_same_on_all_ranks(fmt::format("{} {} {} {}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                                         status.st_mtim.tv_nsec)))
      continue;
    if (!is_same_on_all_ranks(is_regular ? hash_file(path) : "not a regular file"))
      throw InputError(fmt::format(
          "{} differs between the ranks, or some cannot read it; all must see the same file", path));
  }
}

const std::shared_ptr<Communicator>& ranks() { return launched(); }

bool is_first_rank() { return !ranks() || ranks()->rank == 0; }

int run_on_ranks(std::span<char* const> arguments, const std::function<int()>& command,
                 const std::function<int(const std::exception&)>& fail) {
  int code = 0;
  try {
    if (is_mpi_requested(arguments)) launched() = launched_ranks();
    if (!ranks()) return command();
    ranks()->together([&] {
      require_one_command(arguments);
      try {
        code = command();
      } catch (const NothingToDo&) {
        code = 0;
      }
    });
  } catch (const std::exception& error) {
    code = fail(error);
  }
  launched().reset();
  return code;
}

}  // namespace botrys::cli
