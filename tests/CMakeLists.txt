add_executable(botrys_tests
  aceclus_test.cpp
  bench_test.cpp
  c_api_test.cpp
  cli/kmeans_minibatch_test.cpp
  cli/reading_test.cpp
  cli/safety_test.cpp
  cli_mixtures_test.cpp
  cli_models_test.cpp
  cli_scale_test.cpp
  cli_tables_test.cpp
  cli_test.cpp
  cli_trees_test.cpp
  device_test.cpp
  distance_test.cpp
  filter_test.cpp
  gmm_test.cpp
  hclust_known_test.cpp
  hclust_test.cpp
  host/compact_rows_test.cpp
  host/method_defaults_test.cpp
  host/minibatch_test.cpp
  host/reproducibility_test.cpp
  kernels/nearest_search_test.cpp
  kmeans_oracle_test.cpp
  kmeans_pitfalls_test.cpp
  kmeans_test.cpp
  model_test.cpp
  npy_input_test.cpp
  output_test.cpp
  pam_test.cpp
  project_test.cpp
  report_test.cpp
  scale_test.cpp
  silhouette_test.cpp
  soft_test.cpp
  standardize_test.cpp
  support/backends.cpp
  support/files.cpp
  support/kmeans_oracle.cpp
  support/linkage_oracle.cpp
  support/mixture_oracle.cpp
  support/no_tables.cpp
  support/pair_oracle.cpp
  support/samples.cpp
  system_test.cpp
  tensor_search_test.cpp
  text_input_test.cpp
  trust_test.cpp
  typed_input_test.cpp)
target_link_libraries(botrys_tests PRIVATE botrys::botrys botrys_options fmt::fmt nlohmann_json::nlohmann_json GTest::gmock_main ${CMAKE_DL_LIBS})
target_compile_options(botrys_tests PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_definitions(botrys_tests PRIVATE BOTRYS_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  BOTRYS_MPIEXEC="$<$<TARGET_EXISTS:botrys_mpi>:${MPIEXEC_EXECUTABLE}>")
target_precompile_headers(botrys_tests PRIVATE <gmock/gmock.h> <nlohmann/json.hpp> <fmt/format.h>)
add_dependencies(botrys_tests botrys_cli)

# Tests are listed when they run, because the SIMD targets are those of the machine that runs them.
include(GoogleTest)
set(common DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
gtest_discover_tests(botrys_tests ${common} TEST_FILTER "-*/cuda" PROPERTIES LABELS cpu TIMEOUT 600)
gtest_discover_tests(botrys_tests ${common} TEST_FILTER "Trees.*:KnownTrees.*:TreeMemory.*:TreeThreads.*:Medoids.*:Pam.*-*/cuda" TEST_SUFFIX .searched
  PROPERTIES LABELS cpu TIMEOUT 600 ENVIRONMENT BOTRYS_TEST_NO_TABLES=1)
gtest_discover_tests(botrys_tests ${common} TEST_FILTER "*/cuda" PROPERTIES LABELS cuda TIMEOUT 600)

find_package(Python3 3.10 COMPONENTS Interpreter QUIET)
foreach(name docs pages)
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -B -m unittest test_${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/pages)
  set_tests_properties(${name} PROPERTIES LABELS cpu TIMEOUT 600 ENVIRONMENT BOTRYS=$<TARGET_FILE:botrys_cli> DISABLED $<NOT:$<BOOL:${Python3_FOUND}>>)
endforeach()
