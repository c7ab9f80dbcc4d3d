add_library(botrys SHARED
  algebra.cpp
  bench.cpp
  c_api.cpp
  call.cpp
  checks.cpp
  context.cpp
  generate.cpp
  hclust/cached_rows.cpp
  hclust/closest_first.cpp
  hclust/cophenetic.cpp
  hclust/dense.cpp
  hclust/density.cpp
  hclust/divisive.cpp
  hclust/forest.cpp
  hclust/hclust.cpp
  hclust/leaf_order.cpp
  hclust/points.cpp
  hclust/rounds.cpp
  hclust/search.cpp
  hclust/single.cpp
  hclust/sweep.cpp
  hclust/tree.cpp
  io/cell.cpp
  io/file_bytes.cpp
  io/heading.cpp
  io/mapping_guard.cpp
  io/matrix_writer.cpp
  io/memory_table.cpp
  io/named_table.cpp
  io/npy_format.cpp
  io/npy_table.cpp
  io/numeric_line.cpp
  io/output_file.cpp
  io/pair_table.cpp
  io/records.cpp
  io/result_writer.cpp
  io/row_index.cpp
  io/sniff.cpp
  io/stacked_table.cpp
  io/table.cpp
  io/table_stream.cpp
  io/text_table.cpp
  io/text_writer.cpp
  io/totals.cpp
  io/tree_files.cpp
  kmeans/assign.cpp
  kmeans/checks.cpp
  kmeans/elbow.cpp
  kmeans/journaled_engine.cpp
  kmeans/kmeans.cpp
  kmeans/lloyd.cpp
  kmeans/minibatch.cpp
  kmeans/partial_fit.cpp
  kmeans/placement.cpp
  kmeans/problem.cpp
  kmeans/relocation.cpp
  kmeans/sharded_engine.cpp
  kmeans/starts.cpp
  kmeans/warm_starts.cpp
  labels.cpp
  mixtures/centres.cpp
  mixtures/components.cpp
  mixtures/covariances.cpp
  mixtures/data.cpp
  mixtures/densities.cpp
  mixtures/em.cpp
  mixtures/family.cpp
  mixtures/fuzzy.cpp
  mixtures/gmm.cpp
  mixtures/overlap.cpp
  mixtures/sample.cpp
  mixtures/search.cpp
  mixtures/starts.cpp
  models/model.cpp
  models/model_file.cpp
  models/predict.cpp
  models/predict_file.cpp
  modules.cpp
  moments.cpp
  pairs/aceclus.cpp
  pairs/distance.cpp
  pairs/distinct.cpp
  pairs/features.cpp
  pairs/metric.cpp
  pairs/silhouette.cpp
  pairs/space.cpp
  pairs/validation.cpp
  pam/classic.cpp
  pam/fasterpam.cpp
  pam/medoid_set.cpp
  pam/pam.cpp
  pam/screen.cpp
  plots/axis.cpp
  plots/chart.cpp
  plots/cube.cpp
  plots/dendrogram.cpp
  plots/figure.cpp
  plots/heatmap.cpp
  plots/illustrator.cpp
  plots/markup.cpp
  plots/matrix.cpp
  plots/page.cpp
  plots/palette.cpp
  plots/points.cpp
  plots/profiles.cpp
  plots/report.cpp
  plots/scatter.cpp
  plots/scene.cpp
  plots/silhouette.cpp
  plots/traits.cpp
  plots/typical.cpp
  prepare/categories.cpp
  prepare/column_choice.cpp
  prepare/dataset.cpp
  prepare/encoding.cpp
  prepare/estimators.cpp
  prepare/follower.cpp
  prepare/groups.cpp
  prepare/inspection.cpp
  prepare/lazy.cpp
  prepare/missing.cpp
  prepare/row_keys.cpp
  prepare/saved_scaling.cpp
  prepare/scales.cpp
  prepare/summaries.cpp
  prepare/transform.cpp
  project/leading.cpp
  project/linear.cpp
  project/mds.cpp
  project/project.cpp
  resources.cpp
  runtime.cpp
  scale/journal.cpp
  scale/spread_rows.cpp
  scale/team.cpp
  text.cpp
  trust/agreement.cpp
  trust/comparison.cpp
  trust/stability.cpp
  trust/study.cpp)
add_library(botrys::botrys ALIAS botrys)
target_include_directories(botrys PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/kernels/include>)
set_target_properties(botrys PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(botrys PUBLIC cxx_std_20)
target_compile_definitions(botrys PRIVATE BOTRYS_VERSION="${PROJECT_VERSION}")
target_link_libraries(botrys PRIVATE
  botrys_cpu botrys_options Boost::math Eigen3::Eigen fmt::fmt FastFloat::fast_float nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_link_options(botrys PRIVATE LINKER:-Bsymbolic-functions)
if(BOTRYS_HAS_CUDA)
  add_dependencies(botrys botrys_cuda)
endif()

# With CMAKE_UNITY_BUILD each folder is one unit, but for one whose files reuse each other's private names.
set_target_properties(botrys PROPERTIES UNITY_BUILD_MODE GROUP)
get_target_property(sources botrys SOURCES)
foreach(source ${sources})
  cmake_path(GET source PARENT_PATH folder)
  if(NOT folder STREQUAL "prepare")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP host_${folder})
  endif()
endforeach()

foreach(kind css js)
  file(READ plots/report.${kind} report_${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS plots/report.${kind})
endforeach()
configure_file(plots/report_assets.h.in generated/host/plots/report_assets.h @ONLY)
target_include_directories(botrys PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

set(MPI_CXX_SKIP_MPICXX ON)
if(BOTRYS_MPI STREQUAL "AUTO")
  find_package(MPI COMPONENTS CXX QUIET)
elseif(BOTRYS_MPI)
  find_package(MPI COMPONENTS CXX REQUIRED)
endif()
if(BOTRYS_MPI AND MPI_CXX_FOUND)
  add_library(botrys_mpi MODULE scale/mpi_module.cpp)
  target_include_directories(botrys_mpi PRIVATE include)
  target_link_libraries(botrys_mpi PRIVATE botrys_options MPI::MPI_CXX)
  add_dependencies(botrys botrys_mpi)
endif()
