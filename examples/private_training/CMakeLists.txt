cmake_minimum_required(VERSION 3.25)
project(private_training LANGUAGES CXX)

find_package(perfgate REQUIRED)

add_executable(train train.cpp)
target_link_libraries(train PRIVATE dpnn::dpnn)
