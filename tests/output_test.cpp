#include <gmock/gmock.h>

#include "tests/support/backends.h"
#include "tests/support/reading.h"

namespace botrys::test {
namespace {

using testing::ElementsAre;
namespace fs = std::filesystem;

std::string labelled(std::string_view text, const std::vector<Label>& labels,
                     const std::string& name = "out.csv") {
  Reading reading(text);
  write_labels(reading.context, reading.folder.path(name), reading.data, labels);
  return reading.folder.read(name);
}

TEST(Output, TextKeepsTheCellsAsTheyWere) {
  EXPECT_EQ(labelled("id,a,note\n007,1.50,\"x,\"\"y\"\"\"\n008,NA,z\n009,1e3,\n", {0, 1}),
            "id,a,note,cluster\n007,1.50,\"x,\"\"y\"\"\",0\n008,NA,z,\n009,1e3,,1\n");
  EXPECT_EQ(labelled("a;b\r\n1,5;2\r\n", {0}), "a;b;cluster\n1,5;2;0\n");
  EXPECT_EQ(labelled("1  2\n3  4\n", {1, 0}), "x0,x1,cluster\n1,2,1\n3,4,0\n");
  EXPECT_EQ(labelled("a,cluster\n1,2\n", {0}, "out.tsv"), "a\tcluster\tcluster_2\n1\t2\t0\n");
}

TEST(Output, FormulasStayText) {
  EXPECT_EQ(labelled("a,=b\n-1,=1+1\n+2,@SUM(A1)\n3,-x\n4,-\n5,\"+a,b\"\n", {0, 0, 0, 0, 0}),
            "a,'=b,cluster\n-1,'=1+1,0\n+2,'@SUM(A1),0\n3,'-x,0\n4,-,0\n5,\"'+a,b\",0\n");
}

TEST(Output, NpyHoldsTheLabelsAlone) {
  EXPECT_EQ(labelled("a,b\n1,2\nNA,3\n4,5\n", {0, 1}, "out.npy"),
            npy_bytes("<i4", "(3,)", raw_bytes<Label>({0, -1, 1})));
}

TEST(Output, GeneratedFilesReadBackExactly) {
  Context context = cpu_context();
  const Scratch folder;
  const GenerateOptions options{
      .shape = GenerateOptions::Shape::blobs, .rows = 70'000, .cols = 3, .precision = Precision::float64};
  const Matrix expected = generate(context, options);
  const double* values = std::get<MatrixView<double>>(expected.view).data;
  for (const char* name : {"a.npy", "a.csv"}) {
    generate_file(context, options, folder.path(name));
    EXPECT_EQ(Reading(folder.read(name)).values(), std::vector(values, values + 210'000));
  }
}

TEST(Output, ACancelledWriteLeavesTheOldFileAndNothingElse) {
  const Scratch folder;
  Context context({.on_progress = [](const Progress&) { return false; }});
  EXPECT_THROW(generate_file(context, {}, folder.write("old.csv", "precious")), Cancelled);
  EXPECT_EQ(folder.read("old.csv"), "precious");
  EXPECT_THAT(folder.names(), ElementsAre("old.csv"));
}

TEST(Output, ReplacingAFileKeepsItsLinkAndItsPermissions) {
  const Scratch folder;
  fs::permissions(folder.write("private.csv", "old"), fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("private.csv", folder.path("link.csv"));
  Context context = cpu_context();
  generate_file(context, {.rows = 1, .cols = 1}, folder.path("link.csv"));
  EXPECT_TRUE(fs::is_symlink(folder.path("link.csv")));
  EXPECT_THAT(folder.read("private.csv"), testing::StartsWith("x0\n"));
  EXPECT_EQ(fs::status(folder.path("private.csv")).permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

}  // namespace
}  // namespace botrys::test
