// Several processes that run one job. <botrys/mpi.h> makes one from an MPI communicator.
#pragma once

#include <botrys/error.h>
#include <botrys/view.h>

#include <functional>
#include <memory>
#include <span>

namespace botrys {

/// Another rank has failed, and has thrown the error itself.
class PeerError : public Error {
 public:
  PeerError(const std::string& message, bool of_usage) : Error(message), usage(of_usage) {}
  bool usage;  ///< That was a UsageError.
};

class Communicator {
 public:
  virtual ~Communicator() = default;

  /// Rank r has the bytes from starts[r] to starts[r + 1], and gets the others.
  virtual void all_gather(void* bytes, std::span<const Index> starts) = 0;

  /// Each value becomes its sum over the ranks.
  virtual void add_up(std::span<Index> values) = 0;

  /// Every rank calls it. If the work throws on any rank, it ends on all: the first such rank throws its
  /// error, and the others PeerError.
  void together(const std::function<void()>& work);

  int rank = 0, size = 1;
  int local_rank = 0, local_size = 1;  ///< Among the ranks on this machine.

  /// For the library's own use: how deep in together() this rank is, and the depth from which those calls
  /// have ended in a failure that all ranks know of (0 for none).
  Index depth = 0, failed_from = 0;

  int local_cpu_count =
      0;  ///< In the union of the affinity masks of the ranks on this machine; 0 if unknown.
};

/// The number of processes that mpirun or srun started together with this one, from the environment; 1
/// otherwise.
int get_launched_process_count();

/// If mpirun or srun started this process as one of several, it starts MPI and gives all of them; MPI ends
/// with the result. Otherwise it is null, and MPI is not loaded. Throws Error if MPI does not see the
/// processes that were launched, as under the launcher of another MPI.
std::shared_ptr<Communicator> launched_ranks();

}  // namespace botrys
