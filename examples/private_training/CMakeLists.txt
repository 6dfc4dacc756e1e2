cmake_minimum_required(VERSION 3.25)
project(private_training LANGUAGES CXX)

find_package(perfgate REQUIRED)

foreach(program IN ITEMS train fashion_mnist fine_tune)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE dpnn::dpnn)
endforeach()
