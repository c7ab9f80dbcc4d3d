// armadillo_peer FILE VVV|VVI ROWS COLS K ITERATIONS BYTES: prints the seconds of EM, and the size of the
// log-likelihood. FILE has the rows, weights, means and covariances as doubles.
#include <armadillo>
#include <iomanip>
#include <iostream>
#include <string>

namespace {

template <class T, class Model>
void time_em(const arma::vec& values, arma::uword rows, arma::uword cols, arma::uword k,
             arma::uword iterations) {
  const auto all = arma::conv_to<arma::Col<T>>::from(values);
  const T* next = all.memptr();
  const arma::Mat<T> x(next, cols, rows);
  const arma::Row<T> weights(next += rows * cols, k);
  const arma::Mat<T> means(next += k, cols, k);
  next += cols * k;
  Model model;
  double least = HUGE_VAL, spent = 0;
  for (int run = 0; run < 5 && spent < 4; ++run) {
    if constexpr (std::is_base_of_v<arma::gmm_priv::gmm_diag<T>, Model>) {
      model.set_params(means, arma::Mat<T>(next, cols, k), weights);
    } else {
      model.set_params(means, arma::Cube<T>(next, cols, cols, k), weights);
    }
    arma::wall_clock clock;
    clock.tic();
    model.learn(x, k, arma::eucl_dist, arma::keep_existing, 0, iterations, T(1e-10), false);
    const double seconds = clock.toc();
    least = std::min(least, seconds), spent += seconds;
  }
  std::cout << least << ' ' << std::setprecision(15)
            << std::abs(arma::accu(arma::conv_to<arma::vec>::from(model.log_p(x)))) << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  arma::vec values;
  if (argc != 8 || !values.load(argv[1], arma::raw_binary)) return 2;
  const bool diagonal = std::string(argv[2]) == "VVI", single = std::stoul(argv[7]) == 4;
  const auto run = single ? (diagonal ? time_em<float, arma::fgmm_diag> : time_em<float, arma::fgmm_full>)
                          : (diagonal ? time_em<double, arma::gmm_diag> : time_em<double, arma::gmm_full>);
  run(values, std::stoul(argv[3]), std::stoul(argv[4]), std::stoul(argv[5]), std::stoul(argv[6]));
}
