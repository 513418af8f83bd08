add_library(roofline_toy STATIC target.cpp)
target_link_libraries(roofline_toy PUBLIC roofline_model)
