// The command line under mpirun. The first rank prints and writes for all.
#pragma once

#include <botrys/communicator.h>

#include <string>
#include <vector>

namespace botrys::cli {

/// Null unless the process is one of several ranks.
const std::shared_ptr<Communicator>& ranks();

bool is_first_rank();

/// Why this process runs alone although a launcher started several; empty if that needs no notice.
const std::string& get_launcher_notice();

/// Collective: throws InputError unless each of `paths` has the same bytes on every rank. Empty paths are
/// skipped.
void require_same_files(const std::vector<std::string>& paths);

/// A rank throws it to sit out a command that does not divide.
struct NothingToDo {};

/// Starts MPI if `arguments` have --mpi or BOTRYS_MPI is 1, runs the command on every rank, and ends MPI.
/// `fail` turns an error into the exit code.
int run_on_ranks(std::span<char* const> arguments, const std::function<int()>& command,
                 const std::function<int(const std::exception&)>& fail);

}  // namespace botrys::cli
