add_executable(botrys_cli
  aceclus_command.cpp
  bench_command.cpp
  centres.cpp
  compare_command.cpp
  completion_command.cpp
  devices_command.cpp
  distance_command.cpp
  generate_command.cpp
  gmm_command.cpp
  hclust_command.cpp
  kmeans_command.cpp
  main.cpp
  manual_command.cpp
  options.cpp
  pam_command.cpp
  pictures.cpp
  predict_command.cpp
  project_command.cpp
  ranks.cpp
  session.cpp
  signals.cpp
  silhouette_command.cpp
  silhouette_summary.cpp
  soft_commands.cpp
  stability_command.cpp
  standardize_command.cpp
  study_command.cpp
  terminal.cpp)
set_target_properties(botrys_cli PROPERTIES OUTPUT_NAME botrys)
target_link_libraries(botrys_cli PRIVATE botrys::botrys botrys_options CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
# Argument handling is not hot, and its templates are slow to optimize.
target_compile_options(botrys_cli PRIVATE $<$<CONFIG:Release>:-O1> $<$<CONFIG:Sanitize>:-O0>)
target_precompile_headers(botrys_cli PRIVATE <CLI/CLI.hpp> <fmt/format.h> <nlohmann/json.hpp>)

foreach(page "manual;man/man1/botrys.1" "completion;bash;bash-completion/completions/botrys" "completion;fish;fish/vendor_completions.d/botrys.fish")
  list(POP_BACK page file)
  set(file ${PROJECT_BINARY_DIR}/share/${file})
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(TARGET botrys_cli POST_BUILD COMMAND botrys_cli ${page} > ${file} BYPRODUCTS ${file})
endforeach()
