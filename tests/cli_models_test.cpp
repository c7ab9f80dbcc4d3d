// Saving models and predicting from files.
#include <fmt/format.h>

#include "tests/support/cli.h"

namespace botrys::test {
namespace {

using testing::HasSubstr;

class Predict : public Cli {
 protected:
  void SetUp() override {
    ASSERT_EQ(
        folder.shell("cp " BOTRYS_SOURCE_DIR "/examples/*.csv " BOTRYS_SOURCE_DIR "/tests/models/* .").code,
        0);
  }

  // The last cell of each row.
  std::string labels(const std::string& command) {
    const Scratch::Run run = folder.shell(command + " -o - | sed '1d; s/.*[,;]//' | tr '\\n' ' '");
    EXPECT_NE(run.out, "") << run.err;
    return run.out;
  }
};

TEST_F(Predict, FittedRowsGetTheirLabelsThroughEveryKindOfPreprocessing) {
  const char* typed =
      "pam -k 3 --metric gower --type grade=ordinal:low,mid,high --type member=asymmetric --column-weights "
      "size=2";
  for (const char* fit :
       {"kmeans -k 3 --standardize mad --missing median --type size=ratio --type score=rank",
        "kmeans -k 3 --aceclus 0.3 --na -99", "kmeans -k 2 --metric cosine --precision 32", typed,
        "pam -k 3 --metric hamming --type score=nominal --missing mean",
        "pam -k 3 --missing pairwise --type score=ordinal",
        "gmm -k 2 --models VVI --missing mean --standardize range",
        "fuzzy -k 3 --weights size --standardize std"}) {
    summary(fmt::format("botrys {} mixed.csv -o fit.csv --save-model m.json", fit));
    summary("botrys predict m.json mixed.csv -o again.csv");
    EXPECT_EQ(folder.read("again.csv"), folder.read("fit.csv")) << fit;
  }
}

TEST_F(Predict, ModelsOfEveryReleasedFormatOpen) {
  for (const char* method : {"kmeans", "pam", "gmm", "fuzzy"}) {
    const json result = summary(fmt::format("botrys predict 1-{}.json mixed.csv -o out.csv", method));
    EXPECT_EQ(result["method"], method);
    EXPECT_EQ(labels(fmt::format("botrys predict 1-{}.json mixed.csv", method)),
              folder.read(fmt::format("1-{}.labels", method)));
  }
}

TEST_F(Predict, ColumnsMatchByNameInAnyOrderOrElseByPosition) {
  summary("botrys kmeans iris.csv -k 3 --standardize std --save-model m.json");
  folder.write("new.csv",
               "Title of the "
               "sheet\n\nPETAL_WIDTH;note;petal_length;sepal_width;sepal_length\n0,2;a;1,4;3,5;5,1\n2,3;b;5,"
               "9;3,2;6,8\n;c;1;1;1\n");
  EXPECT_EQ(labels("botrys predict m.json new.csv"), "0 1  ");
  folder.write("bare.csv", "5.1,3.5,1.4,0.2\n6.8,3.2,5.9,2.3\n");
  EXPECT_EQ(labels("botrys predict m.json bare.csv"), "0 1 ");
  EXPECT_THAT(folder.shell("botrys predict m.json bare.csv").err, HasSubstr("taken by position"));
  expect_failure("botrys predict m.json new.csv --missing error", 1, "line 6, column 'PETAL_WIDTH'");
  expect_failure("cut -d, -f1,2 iris.csv | botrys predict m.json -", 1,
                 "lacks 2 columns that the model needs: 'petal_length', 'petal_width'");
  expect_failure("cut -d, -f1-3 bare.csv | botrys predict m.json -", 1,
                 "has 3 columns, but the model takes 4");
  EXPECT_EQ(summary("sed '4,5d' new.csv | botrys predict m.json -")["rows"], 0);
}

TEST_F(Predict, NewRowsUseTheFitsFillsRanksAndCategories) {
  folder.write("a.csv", "x,y\n0,0\n1,0\n2,0\n3,0\n100,9\n101,9\n");
  summary("botrys kmeans a.csv -k 2 --missing median --save-model fill.json");
  folder.write("b.csv", "x,y\n,9\n100,\n100,9\n");  // The fit's median is 2.5, and this table's 100.
  EXPECT_EQ(labels("botrys predict fill.json b.csv"), "0 1 1 ");
  summary("botrys kmeans a.csv -k 2 --columns x --type x=rank --save-model rank.json");
  folder.write("c.csv", "x\n-50\n2.4\n2.6\n1000\n");
  EXPECT_EQ(labels("botrys predict rank.json c.csv"), "0 0 1 1 ");

  folder.write("d.csv",
               "x,colour,size\n4,red,low\n4,red,low\n0,red,low\n6,blue,low\n6,blue,low\n10,blue,high\n");
  summary("botrys pam d.csv -k 2 --metric gower --type size=ordinal:low,high --save-model words.json");
  folder.write("e.csv", "x,colour,size\n3,green,low\n7,green,low\n3,BLUE,low\n");
  EXPECT_EQ(labels("botrys predict words.json e.csv"), "0 1 1 ");
  EXPECT_EQ(summary("botrys predict words.json e.csv")["unseen_categories"], 2);
  expect_failure("sed s/low/huge/ e.csv | botrys predict words.json -", 1,
                 "line 2, column 'size': 'huge' is not among the levels");
}

TEST_F(Predict, TheFitsTableSettlesWhatANewOneLeavesInDoubt) {
  folder.write("years.csv", "2001,2002\n2001.5,2002\n2003,2001\n2002,2000\n");
  summary("botrys kmeans years.csv --header -k 2 --save-model m.json");
  EXPECT_EQ(summary("botrys predict m.json years.csv")["rows"], 3);
  folder.write("words.csv", "a,b\nc,d\nc,e\n");
  summary("botrys pam words.csv --no-header --metric gower -k 2 --save-model m.json");
  EXPECT_EQ(summary("botrys predict m.json words.csv")["rows"], 3);
  folder.write("commas.csv", "x;x\n1,5;2,5\n900;2000\n");
  summary("botrys kmeans commas.csv -k 2 --save-model m.json");
  EXPECT_EQ(labels("printf 'x;x\\n1,100;2,500\\n' | botrys predict m.json -"), "0 ");
}

TEST_F(Predict, SmallBlocksGiveTheSameFiles) {
  std::string text = "id,x,note,y\r\n";
  for (int r = 0; r < 6000; ++r)
    text += fmt::format("r{},{},\"two\r\nlines, \"\"é\"\"\",{}\r\n", r, r % 17,
                        r % 500 == 3 || (r > 3000 && r < 4500) ? "" : std::to_string(r % 13));
  folder.write("big.csv", text);
  summary("botrys fuzzy big.csv -k 3 -o fit.csv --memberships fit.npy --save-model m.json");
  for (const char* command :
       {"botrys predict m.json big.csv",
        "iconv -f UTF-8 -t UTF-16 big.csv | botrys predict m.json - --encoding UTF-16"}) {
    EXPECT_EQ(summary(fmt::format("{} --memory-limit 1M -o again.csv --memberships again.npy",
                                  command))["rows_dropped"],
              1508);
    EXPECT_TRUE(folder.read("again.csv") == folder.read("fit.csv") &&
                folder.read("again.npy") == folder.read("fit.npy"))
        << command;
  }
  folder.write("bad.csv", text + "z,oops,,1\r\n");
  expect_failure("botrys predict m.json bad.csv --memory-limit 1M -o again.csv", 1, "line 12002, column 'x'");
  EXPECT_TRUE(folder.read("again.csv") == folder.read("fit.csv"));

  summary(
      "botrys generate blobs --rows 200000 -o big.npy > /dev/null; botrys kmeans big.npy -k 3 -o fit.npy "
      "--save-model m.json");
  summary("botrys predict m.json big.npy --memory-limit 1M -o again.npy");
  EXPECT_TRUE(folder.read("again.npy") == folder.read("fit.npy"));
}

TEST_F(Predict, ADamagedModelIsAClearError) {
  expect_failure("head -c 300 1-pam.json > m.json; botrys predict m.json mixed.csv", 1,
                 "is the file truncated?");
  expect_failure("botrys predict iris.csv mixed.csv", 1, "iris.csv is not a botrys model");
  const auto damaged = [&](const char* method, const char* pointer, const json& value,
                           const std::string& cause) {
    json model = json::parse(folder.read(fmt::format("1-{}.json", method)));
    model[json::json_pointer(pointer)] = value;
    folder.write("m.json", model.dump());
    expect_failure("botrys predict m.json mixed.csv", 1, cause);
  };
  damaged("kmeans", "/format_version", 2, "format version 2");
  damaged("kmeans", "/centers/0/0", 0.25, "checksum does not match");
  damaged("kmeans", "/k", 4, "centers has");
  damaged("kmeans", "/centers/1", {1}, "centers must hold rows of 3 values");
  damaged("kmeans", "/centers/0/0", nullptr, "missing or out of range");
  damaged("kmeans", "/columns/0/scale", 0, "no usable location and scale");
  damaged("kmeans", "/input", 5, "input.has_header is missing");
  damaged("pam", "/metric_scales/scales", json::array(), "scales do not match");
  damaged("gmm", "/covariances/0/0", -1, "not positive definite");
  damaged("fuzzy", "/fuzziness", "2", "fuzziness must hold a number");

  folder.write("sorted.json", json::parse(folder.read("1-pam.json")).dump(4));
  EXPECT_EQ(summary("botrys predict sorted.json mixed.csv")["rows"], 36);
}

TEST_F(Predict, RefusesWhatCannotBeSavedBeforeAnyWork) {
  expect_failure("botrys pam cities.csv --distances -k 2 --save-model m.json", 2,
                 "needs rows of coordinates");
  expect_failure("botrys kmeans iris.csv -k 2 --save-model m.csv", 2, "use .json");
  expect_failure("botrys predict 1-kmeans.json mixed.csv --memberships p.csv", 2, "no memberships");
  expect_failure("botrys predict 1-kmeans.json mixed.csv -o mixed.csv", 2, "would replace the input");
}

}  // namespace
}  // namespace botrys::test
