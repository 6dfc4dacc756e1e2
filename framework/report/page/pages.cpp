#include "report/page/pages.h"

#include <string_view>

namespace perfgate {

std::string fill_page(std::string page, const JsonValue& data) {
  // Only "<" can end a script element, and JSON has it only inside strings.
  std::string text;
  for (const char letter : data.to_line()) {
    if (letter == '<') {
      text += "\\u003c";
    } else {
      text += letter;
    }
  }
  constexpr std::string_view kPlace = "{{data}}";
  return page.replace(page.find(kPlace), kPlace.size(), text);
}

}  // namespace perfgate
