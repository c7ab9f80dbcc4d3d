# The settings that all of the project's own code is built with.
add_library(botrys_options INTERFACE)
target_include_directories(botrys_options INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/kernels/include)

# Without contraction, a * b + c rounds alike on every CPU and GPU.
target_compile_options(botrys_options INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wno-psabi -ffp-contract=off -fno-math-errno -fno-trapping-math
                            -fno-semantic-interposition>
  $<$<COMPILE_LANGUAGE:CUDA>:--fmad=false -lineinfo --expt-relaxed-constexpr -Xcompiler=-Wall,-ffp-contract=off>)

if(BOTRYS_SANITIZE)
  target_compile_options(botrys_options INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${BOTRYS_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer>)
  target_link_options(botrys_options INTERFACE -fsanitize=${BOTRYS_SANITIZE})
endif()
