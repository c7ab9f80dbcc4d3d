// Each rank passes its own rows, in shares of any size. The result is that of one process.
#include <botrys/botrys.h>
#include <botrys/mpi.h>

#include <iostream>

namespace {

bool agrees_with_one_process(const std::shared_ptr<botrys::Communicator>& ranks) {
  botrys::Context together({.threads = 1, .communicator = ranks}), alone({.threads = 1});
  const botrys::Matrix all = botrys::generate(alone, {.rows = 5000});

  // The shares grow as squares, and the first rank has no rows.
  const auto start = [&](botrys::Index rank) {
    return ranks->size == 1 ? rank * 5000 : 5000 * rank * (rank - 1) / (ranks->size * (ranks->size - 1));
  };
  const botrys::Index first = start(ranks->rank), count = start(ranks->rank + 1) - first;
  const auto own =
      botrys::row_major(std::get<botrys::MatrixView<float>>(all.view).data + first * 5, count, 5);

  const botrys::KMeansResult fit = botrys::kmeans(together, own, {.k = 6}),
                             expected = botrys::kmeans(alone, all.view, {.k = 6});
  if (ranks->rank == 0) std::cout << "WGSS on " << ranks->size << " ranks: " << fit.wgss << '\n';
  return fit.centers == expected.centers && fit.wgss == expected.wgss &&
         std::ranges::equal(fit.labels, std::span(expected.labels).subspan(first, count));
}

}  // namespace

int main(int argc, char** argv) {
  int granted = 0, code = 1;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &granted);
  try {
    code = agrees_with_one_process(std::make_shared<botrys::MpiCommunicator>(MPI_COMM_WORLD)) ? 0 : 1;
  } catch (const botrys::PeerError&) {
    code = 1;  // The rank that failed has said why.
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
  MPI_Finalize();
  return code;
}
