// Chooses k for three blobs, and assigns a new row.
#include <botrys/botrys.h>

#include <iostream>

int main() try {
  botrys::Context context({.threads = 2});
  const botrys::Matrix data =
      botrys::generate(context, {.shape = botrys::GenerateOptions::Shape::blobs, .rows = 3000, .k = 3});
  const botrys::KMeansResult fit = botrys::kmeans_sweep(context, data.view, {.k = 1}, 8).suggested;
  std::cout << "k = " << fit.k << ", WGSS = " << fit.wgss << '\n';

  const botrys::Model model = botrys::model_of({data.view}, fit);
  const double* last_centre = &fit.centers[(fit.k - 1) * data.cols()];
  const botrys::Prediction found =
      botrys::predict(context, model, botrys::row_major(last_centre, 1, data.cols()));
  return fit.k == 3 && found.labels[0] == 2 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
