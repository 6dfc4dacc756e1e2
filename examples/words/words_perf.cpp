#include <perfgate/core.h>

#include "words.h"

TEST(Words, Count) {
  const std::string text = make_text(4096);
  EXPECT_NO_REGRESSION([&] { return count_distinct(text); });
}
