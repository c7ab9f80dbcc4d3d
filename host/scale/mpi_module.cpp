// The MPI module, which only a launched process loads.
#include <botrys/mpi.h>

namespace {

struct Session {
  Session() {
    int granted = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &granted);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { MPI_Finalize(); }
};

struct World : Session, botrys::MpiCommunicator {
  World() : MpiCommunicator(MPI_COMM_WORLD) {}
};

}  // namespace

extern "C" botrys::Communicator* botrys_mpi_world() { return new World; }
