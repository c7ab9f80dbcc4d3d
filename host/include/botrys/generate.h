// Seeded test data.
#pragma once

#include <botrys/context.h>
#include <botrys/matrix.h>

namespace botrys {

struct GenerateOptions {
  enum class Shape {
    uniform,  ///< In the unit cube.
    blobs,    ///< Normal around k centres that are uniform in [-10, 10]. Row i belongs to blob i % k.
  };
  Shape shape = Shape::uniform;
  Index rows = 1000;
  Index cols = 5;
  Index k = 3;
  double spread = 1;  ///< The blobs' standard deviation.
  std::uint64_t seed = 0;
  Precision precision = Precision::float32;
};

Matrix generate(Context& context, const GenerateOptions& options);

/// Writes the same values in constant memory, as <botrys/output.h> describes.
void generate_file(Context& context, const GenerateOptions& options, const std::string& path);

}  // namespace botrys
