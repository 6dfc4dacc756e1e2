#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace perfgate {

inline constexpr const char* kReasonsFolder = "reasons";
inline constexpr const char* kNoLongerGated = "no longer gated";

/// Why the gate may be more lenient in one way. Each is a file under <baselines>/reasons/.
struct Reason {
  static constexpr std::int64_t kSchemaVersion = 1;

  std::int64_t schema_version = kSchemaVersion;
  std::string subject{};  ///< A case, a test, a binary or perfgate.json.
  std::string change{};   ///< Such as "threshold 5% -> 20%".
  std::string reason{};
  std::string given{};  ///< As utc_text() writes it.

  bool operator==(const Reason&) const = default;
  static void fields(auto& self, auto& field) {
    field("schema_version", self.schema_version);
    field("subject", self.subject);
    field("change", self.change);
    field("reason", self.reason);
    field.sparse("given", self.given);
  }
};

/// If `tolerant`, an unreadable file is left out, so that a branch can repair it.
std::vector<Reason> read_reasons(const std::filesystem::path& baselines, bool tolerant);
/// Replaces any earlier one for the same change. Gives the path.
std::filesystem::path write_reason(const std::filesystem::path& baselines,
                                   const std::string& subject, const std::string& change,
                                   const std::string& reason);

}  // namespace perfgate
