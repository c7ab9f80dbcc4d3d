add_executable(botrys_bench kernels_bench.cpp ../tests/support/samples.cpp)
target_link_libraries(botrys_bench PRIVATE botrys::botrys botrys_options fmt::fmt benchmark::benchmark)

add_executable(botrys_call api_call.cpp)
target_link_libraries(botrys_call PRIVATE botrys::botrys botrys_options fmt::fmt nlohmann_json::nlohmann_json)
target_compile_options(botrys_call PRIVATE -O1)
