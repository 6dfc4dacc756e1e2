#include "store/outputs.h"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "io/error.h"
#include "io/files.h"
#include "io/text.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

bool holds_anything(const fs::path& path) {
  std::error_code ignored;  // What cannot be examined is reported when it is written.
  return fs::is_regular_file(path, ignored) && !fs::is_empty(path, ignored);
}

/// As in `--html *.json`, where the page's own name was forgotten. An export may replace another.
bool holds_stored_data(const fs::path& path) {
  std::string start(4096, ' ');
  std::ifstream(path).read(start.data(), std::ssize(start));
  const auto has = [&](const char* text) { return start.find(text) != std::string::npos; };
  const bool exported =
      has("\"json_schema_version\"") || has("\"latency\"") || has("\"peak-memory\"");
  const std::size_t first = start.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return first != std::string::npos && (start[first] == '{' || start[first] == '/') && has("\"") &&
         !exported;
}

}  // namespace

void require_writable(const std::string& place, const fs::path& path) {
  std::error_code ignored;  // What cannot be examined or made is reported by mkstemp().
  const fs::file_status status = fs::status(path, ignored);
  if (fs::is_other(status)) {
    return;
  }
  if (fs::is_directory(status) || !path.has_filename()) {
    throw Error(place + ": cannot write: it does not name a file");
  }
  const fs::path folder = (fs::exists(status) ? fs::canonical(path) : path).parent_path();
  fs::create_directories(folder, ignored);
  std::string probe = folder / ".perfgate-XXXXXX";
  if (!Descriptor(mkstemp(probe.data()))) {
    throw_errno(place + ": cannot write");
  }
  unlink(probe.c_str());
}

void require_output(const std::string& place, const fs::path& path, const std::string& kind,
                    bool own) {
  if (!own && holds_anything(path)) {
    throw Error(fmt::format("{}: it holds data other than {}, which would be lost", place, kind));
  }
  require_writable(place, path);
}

void require_room_for_export(const std::string& place, const std::filesystem::path& path) {
  require_writable(place, path);
  if (std::filesystem::is_regular_file(path) && holds_stored_data(path)) {
    throw Error(place + ": it holds results, a baseline or a config, which would be lost");
  }
}

bool starts_with_key(const fs::path& path, const std::string& key, std::int64_t newest) {
  using Event = nlohmann::json::parse_event_t;
  std::string start(65536, ' ');
  if (holds_anything(path)) {
    std::ifstream(path).read(start.data(), std::ssize(start));
  }
  bool found = false;
  bool newer = false;
  std::string current;
  const auto note = [&](int depth, Event event, const nlohmann::json& parsed) {
    if (depth == 1 && event == Event::key) {
      current = parsed.get<std::string>();
      found = found || current == key;
    }
    newer = newer ||
            (depth == 1 && event == Event::value && current == "schema_version" && parsed > newest);
    return true;
  };
  std::ignore =
      nlohmann::json::parse(start, note, /*allow_exceptions=*/false, /*ignore_comments=*/true);
  return found && !newer;
}

void set_aside(const fs::path& path) {
  if (!holds_anything(path)) {
    return;
  }
  const fs::path file = fs::is_symlink(path) ? fs::canonical(path) : path;
  fs::path kept = file;
  for (int number = 1; fs::exists(fs::symlink_status(kept)); ++number) {
    kept.replace_filename(
        fmt::format("{}.{}{}", file.stem().string(), number, file.extension().string()));
  }
  if (rename(file.c_str(), kept.c_str()) != 0) {
    throw_errno(fmt::format("{}: cannot rename it to {}", file.string(), kept.string()));
  }
  std::cerr << one_line(fmt::format("The earlier {} is kept as {}", path.string(), kept.string()))
            << '\n';
}

}  // namespace perfgate
