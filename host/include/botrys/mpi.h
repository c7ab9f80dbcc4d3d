// A Communicator over MPI. It is compiled into the caller's program, so it works with any MPI.
#pragma once

#include <botrys/communicator.h>
#include <mpi.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <climits>
#include <vector>

namespace botrys {

/// Every rank of `ranks` makes one at the same time. It works on a duplicate, from the calling thread only.
class MpiCommunicator : public Communicator {
 public:
  explicit MpiCommunicator(MPI_Comm ranks) {
    MPI_Comm local = MPI_COMM_NULL;
    check(MPI_Comm_dup(ranks, &ranks_));
    check(MPI_Comm_split_type(ranks_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local));
    MPI_Comm_rank(ranks_, &rank), MPI_Comm_size(ranks_, &size);
    MPI_Comm_rank(local, &local_rank), MPI_Comm_size(local, &local_size);
    std::array<cpu_set_t, 8> cpus{};
    sched_getaffinity(0, sizeof cpus, cpus.data());
    check(MPI_Allreduce(MPI_IN_PLACE, cpus.data(), sizeof cpus, MPI_BYTE, MPI_BOR, local));
    local_cpu_count = CPU_COUNT_S(sizeof cpus, cpus.data());
    MPI_Comm_free(&local);
  }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;

  ~MpiCommunicator() override {
    int ended = 0;
    if (MPI_Finalized(&ended); ended == 0) MPI_Comm_free(&ranks_);
  }

  void all_gather(void* bytes, std::span<const Index> starts) override {
    if (starts.back() > INT_MAX) return gather_in_pieces(static_cast<char*>(bytes), starts);
    const std::vector<int> offsets(starts.begin(), starts.end());
    std::vector<int> counts(size);
    for (int r = 0; r < size; ++r) counts[r] = offsets[r + 1] - offsets[r];
    check(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, bytes, counts.data(), offsets.data(), MPI_BYTE, ranks_));
  }

  void add_up(std::span<Index> values) override {
    for (Index first = 0; first < std::ssize(values); first += kPiece)
      check(MPI_Allreduce(MPI_IN_PLACE, &values[first], piece(first, std::ssize(values)), MPI_INT64_T,
                          MPI_SUM, ranks_));
  }

 private:
  static constexpr Index kPiece = 1 << 27;  // MPI counts in int.

  static int piece(Index first, Index end) { return static_cast<int>(std::min(kPiece, end - first)); }

  static void check(int status) {
    if (status != MPI_SUCCESS) throw Error("MPI has failed, with code " + std::to_string(status));
  }

  void gather_in_pieces(char* bytes, std::span<const Index> starts) {
    for (int r = 0; r < size; ++r) {
      for (Index first = starts[r]; first < starts[r + 1]; first += kPiece)
        check(MPI_Bcast(bytes + first, piece(first, starts[r + 1]), MPI_BYTE, r, ranks_));
    }
  }

  MPI_Comm ranks_ = MPI_COMM_NULL;
};

}  // namespace botrys
