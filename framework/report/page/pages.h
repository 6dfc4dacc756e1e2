#pragma once

#include <string>

#include "io/json_writer.h"

namespace perfgate {

/// The pages without their data.
const char* report_page_text();
const char* history_page_text();

std::string fill_page(std::string page, const JsonValue& data);

}  // namespace perfgate
