# The Hopper search kernel needs sm_90a, whatever architectures the rest is built for. Only a 9.0 GPU launches it.
add_library(botrys_cuda_hopper OBJECT nearest/wgmma_search.cu)
set_target_properties(botrys_cuda_hopper PROPERTIES CUDA_ARCHITECTURES OFF UNITY_BUILD OFF)
target_compile_options(botrys_cuda_hopper PRIVATE
  -gencode=arch=compute_90a,code=sm_90a -gencode=arch=compute_90a,code=compute_90a)
target_link_libraries(botrys_cuda_hopper PRIVATE botrys_options)

add_library(botrys_cuda MODULE
  blender.cu
  centroid_scan.cu
  kmeans/bounded_assigner.cu
  kmeans/center_distances.cu
  kmeans/direct_assigner.cu
  kmeans/engine.cu
  kmeans/means.cu
  kmeans/minibatch_engine.cu
  kmeans/repair_candidates.cu
  kmeans/seeder.cu
  kmeans/sum_updater.cu
  memory.cu
  mixture_engine.cu
  module.cu
  nearest/nearest_search.cu
  nearest/quantize.cu
  nearest/recheck.cu
  pair_engine.cu
  peak_probe.cu
  point_scan.cu
  relay.cu
  row_engine.cu
  runtime/sort.cu
  swap_engine.cu
  transfer.cu)
target_link_libraries(botrys_cuda PRIVATE botrys_cuda_hopper botrys_options CUDA::cudart)
