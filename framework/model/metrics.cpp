#include "model/metrics.h"

#include "io/names.h"

namespace perfgate {
namespace {

constexpr std::array<std::string_view, 6> kUnitNames{"ns",    "bytes",   "count",
                                                     "times", "items/s", "bytes/s"};

}  // namespace

std::string to_text(Unit unit) { return name_of(unit, kUnitNames); }
void from_text(std::string_view text, Unit& unit) { read_name(text, kUnitNames, unit); }

std::string format_value(Unit unit, double value) {
  switch (unit) {
    case Unit::kNanoseconds:
      return format_time(value);
    case Unit::kBytes:
      return format_bytes(value);
    case Unit::kTimes:
      return fmt::format("{:.2f}x", value);
    case Unit::kItemRate:
      return (value < 100 ? fmt::format("{:.3g}", value) : format_count(value)) + " items/s";
    case Unit::kByteRate:
      return format_bytes(value) + "/s";
    default:
      return format_count(value);
  }
}

std::optional<std::int64_t> MetricKind::read(const Memory& counted) const {
  if (memory != nullptr) {
    return counted.*memory;
  }
  return optional_memory != nullptr ? counted.*optional_memory : std::nullopt;
}

void MetricKind::write(std::int64_t value, Memory& counted) const {
  (memory != nullptr ? counted.*memory : (counted.*optional_memory).emplace()) = value;
}

const MetricKind& kind_of(std::string_view metric_name) {
  static constexpr MetricKind kUnknown{"", Unit::kCount, Scope::kNothing, Gating::kNever};
  const auto* const kind = std::ranges::find(kMetrics, metric_name, &MetricKind::name);
  return kind == kMetrics.end() ? kUnknown : *kind;
}

const std::vector<MetricKind>& clocks() {
  static const std::vector<MetricKind> kClocks = [] {
    std::vector<MetricKind> all(kMetrics.begin(), kMetrics.end());
    std::erase_if(all, [](const MetricKind& kind) { return kind.gating != Gating::kClock; });
    return all;
  }();
  return kClocks;
}

}  // namespace perfgate
