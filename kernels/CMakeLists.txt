add_library(botrys_cpu OBJECT
  cpu/bound_assigner.cpp
  cpu/box_assigner.cpp
  cpu/box_tree.cpp
  cpu/buffer.cpp
  cpu/kmeans/engine.cpp
  cpu/kmeans/minibatch_engine.cpp
  cpu/row_decoder.cpp
  cpu/centre_groups.cpp
  cpu/cluster_sums.cpp
  cpu/coded_centres.cpp
  cpu/decimals.cpp
  cpu/dense_linkage.cpp
  cpu/magnitudes.cpp
  cpu/panels.cpp
  cpu/mean_gaps.cpp
  cpu/mixture_axes.cpp
  cpu/mixture_engine.cpp
  cpu/pair_engine.cpp
  cpu/pair_tile.cpp
  cpu/peak_probe.cpp
  cpu/point_tree.cpp
  cpu/power_sums.cpp
  cpu/products.cpp
  cpu/row_engine.cpp
  cpu/scaling.cpp
  cpu/scan_engines.cpp
  cpu/seeder.cpp
  cpu/select.cpp
  cpu/simd_targets.cpp
  cpu/slabs.cpp
  cpu/swap_engine.cpp
  cpu/sweep_assigner.cpp
  cpu/thread_pool.cpp
  cpu/tree_clouds.cpp
  cpu/tree_points.cpp)
set_target_properties(botrys_cpu PROPERTIES UNITY_BUILD OFF)  # Highway includes each file once for each target.
target_link_libraries(botrys_cpu PRIVATE botrys_options hwy::hwy hwy::hwy_contrib FastFloat::fast_float Threads::Threads)
# The kernels keep vectors in arrays, which rules out the targets whose vectors have no fixed size.
target_compile_definitions(botrys_cpu PRIVATE
  HWY_WANT_AVX3_DL "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")

if(BOTRYS_HAS_CUDA)
  add_subdirectory(cuda)
endif()
