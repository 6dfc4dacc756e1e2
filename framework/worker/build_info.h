#pragma once

// perfgate_add_tests defines these in a source that it adds to the test binary. They are weak, so
// their addresses are null in a binary that was built another way.

extern "C" {
[[gnu::weak]] const char* perfgate_baselines_folder();
[[gnu::weak]] const char* perfgate_build_type();
[[gnu::weak]] const char* perfgate_program();
}
