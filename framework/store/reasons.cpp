#include "store/reasons.h"

#include "io/codec.h"
#include "io/files.h"
#include "io/system.h"
#include "store/store.h"

namespace perfgate {

std::vector<Reason> read_reasons(const std::filesystem::path& baselines, bool tolerant) {
  std::vector<Reason> reasons;
  const std::filesystem::path folder = baselines / kReasonsFolder;
  for (const std::string& name : list_folder(folder)) {
    try {
      if (name.ends_with(".json") && !name.starts_with('.')) {
        require_inside(baselines, folder / name);
        reasons.push_back(decode_versioned<Reason>(JsonNode::read_file(folder / name)));
      }
    } catch (const Error&) {
      if (!tolerant) {
        throw;
      }
    }
  }
  return reasons;
}

std::filesystem::path write_reason(const std::filesystem::path& baselines,
                                   const std::string& subject, const std::string& change,
                                   const std::string& reason) {
  std::filesystem::path path =
      baselines / kReasonsFolder / baseline_file_name({subject, change, {}});
  require_inside(baselines, path);
  write_file_atomically(
      path,
      encode(Reason{.subject = subject, .change = change, .reason = reason, .given = utc_text()})
          .to_document());
  return path;
}

}  // namespace perfgate
