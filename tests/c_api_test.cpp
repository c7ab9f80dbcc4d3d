// The C API gives the results and the errors of the C++ one.
#include <botrys/c_api.h>
#include <gmock/gmock.h>

#include "tests/support/backends.h"
#include "tests/support/files.h"
#include "tests/support/samples.h"

namespace botrys::test {
namespace {

using testing::HasSubstr;

class CApi : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(botrys_context_create(nullptr, &handle), BOTRYS_OK); }
  void TearDown() override { botrys_context_destroy(handle); }

  botrys_context* handle = nullptr;
  Context context = cpu_context();
  Sample sample = make_sample(Kind::blobs, 60, 3, false, 1);
  botrys_matrix data = botrys_doubles(sample.row(0), 60, 3);
  botrys_options options = botrys_default_options(3);
  std::vector<Label> labels = std::vector<Label>(60);
};

TEST_F(CApi, AModelIsSavedLoadedAndUsed) {
  const Scratch folder;
  std::vector<double> memberships(180), again(180), covariances(27);
  botrys_model *model = nullptr, *loaded = nullptr;
  botrys_result result{
      labels.data(), nullptr, memberships.data(), nullptr, nullptr, covariances.data(), &model, 0, 0, 0, 0};
  options.variant = "EEE";
  ASSERT_EQ(botrys_gmm(handle, &data, &options, &result), BOTRYS_OK) << botrys_last_error();
  const GmmResult expected =
      gmm(context, sample.view(), {.first_k = 3, .last_k = 3, .families = {Family::parse("EEE")}});
  EXPECT_EQ(result.bic, expected.bic);
  EXPECT_EQ(covariances, expected.mixture.covariances);

  ASSERT_EQ(botrys_model_save(model, folder.path("m.json").c_str()), BOTRYS_OK);
  ASSERT_EQ(botrys_model_load(handle, folder.path("m.json").c_str(), &loaded), BOTRYS_OK);
  EXPECT_EQ(botrys_model_k(loaded), 3);
  ASSERT_EQ(botrys_predict(handle, loaded, &data, labels.data(), again.data()), BOTRYS_OK);
  EXPECT_EQ(again, memberships);
  botrys_model_destroy(model), botrys_model_destroy(loaded);

  ASSERT_EQ(botrys_model_load(handle, BOTRYS_SOURCE_DIR "/tests/models/1-kmeans.json", &loaded), BOTRYS_OK);
  EXPECT_EQ(botrys_predict(handle, loaded, &data, labels.data(), nullptr), BOTRYS_USAGE_ERROR);
  botrys_model_destroy(loaded);
}

TEST_F(CApi, AColumnMajorViewIsItsTranspose) {
  const std::array<float, 6> values{0, 3, 6, 0, 4, 8};
  const botrys_matrix view{values.data(), 3, 2, 1, 3, 32, -1};
  std::array<double, 3> found{}, scales{};
  ASSERT_EQ(botrys_distances(handle, &view, nullptr, found.data()), BOTRYS_OK);
  EXPECT_THAT(found, testing::ElementsAre(5, 10, 5));
  ASSERT_EQ(botrys_fit_scaling(handle, &view, "range", found.data(), scales.data()), BOTRYS_OK);
  EXPECT_THAT(scales, testing::ElementsAre(6, 8, 0));
}

TEST_F(CApi, ErrorsComeBackAsCodesAndMessages) {
  botrys_result result{};
  EXPECT_EQ(botrys_kmeans(handle, nullptr, &options, &result), BOTRYS_USAGE_ERROR);
  options.metric = "furlongs";
  EXPECT_EQ(botrys_pam(handle, &data, &options, &result), BOTRYS_USAGE_ERROR);
  EXPECT_THAT(botrys_last_error(), HasSubstr("unknown metric 'furlongs'"));
  botrys_model* model = nullptr;
  EXPECT_EQ(botrys_model_load(handle, "no/such/file", &model), BOTRYS_FILE_ERROR);

  botrys_context* impatient = nullptr;
  botrys_context_options chosen{};
  chosen.on_progress = [](void*, double) { return 0; };
  ASSERT_EQ(botrys_context_create(&chosen, &impatient), BOTRYS_OK);
  EXPECT_STREQ(botrys_last_error(), "");
  options.metric = nullptr;
  EXPECT_EQ(botrys_kmeans(impatient, &data, &options, &result), BOTRYS_CANCELLED);
  botrys_context_destroy(impatient);
}

}  // namespace
}  // namespace botrys::test
