add_subdirectory(dpnn)
