#include "sources/layers/options.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <limits>
#include <set>

#include "io/command_words.h"
#include "io/error.h"
#include "io/text.h"

namespace perfgate::layer_bench {
namespace {

constexpr std::int64_t kMaxCount = std::numeric_limits<std::int32_t>::max();
/// Their results fit in the largest file that --cont reads.
constexpr std::int64_t kMaxRuns = 100'000;
constexpr std::int64_t kMaxSeed = std::numeric_limits<std::int64_t>::max() - kMaxRuns;
constexpr std::int64_t kMaxThreads = 1024;
/// Keeps a result file's name within 255 bytes.
constexpr std::size_t kMaxSuffixBytes = 100;

/// Decimal only: CLI11 by itself would read 016 as 14.
CLI::Validator integer_from(std::int64_t least, std::int64_t most) {
  const auto check = [least, most](std::string& text) {
    const auto value = parse_number<std::int64_t>(text);
    if (!value || *value < least || *value > most) {
      return fmt::format("expected an integer from {} to {}, found \"{}\"", least, most,
                         one_line(text));
    }
    text = std::to_string(*value);
    return std::string();
  };
  return {check, ""};
}

std::string check_suffix(const std::string& suffix) {
  if (suffix.find('/') != std::string::npos || one_line(suffix) != suffix) {
    return "it is part of a file name, so it cannot hold a slash or a control character";
  }
  return suffix.size() > kMaxSuffixBytes ? fmt::format("longer than {} bytes", kMaxSuffixBytes)
                                         : "";
}

/// A build folder has the same layout as an install.
std::filesystem::path installed_config_file() {
  const auto program = std::filesystem::read_symlink("/proc/self/exe");
  return program.parent_path().parent_path() / "share/perfgate/configs/opacus.json";
}

template <class Item>
void drop_repeats(std::vector<Item>& items) {
  std::set<Item> seen;
  std::erase_if(items, [&](const Item& item) { return !seen.insert(item).second; });
}

void define_flags(CLI::App& app, Options& options, std::vector<std::string>& modes) {
  app.add_option("--layers", options.layers, "By default all of: " + join(options.layers, ", "));
  app.option_defaults()->always_capture_default();
  app.add_option("--batch_sizes", options.batch_sizes)->transform(integer_from(1, kMaxCount));
  app.add_option("--num_runs", options.num_runs, "Runs for each layer and batch size")
      ->transform(integer_from(1, kMaxRuns));
  app.add_option("--num_repeats", options.num_repeats, "Steps in each run")
      ->transform(integer_from(1, kMaxCount));
  app.add_flag("--forward_only", options.forward_only, "Leave out the loss and the backward pass");
  app.add_option("--random_seed", options.random_seed, "The first run's seed; each run adds 1")
      ->transform(integer_from(0, kMaxSeed));
  app.add_option("-c,--config_file", options.config_file, "Shapes, as in Opacus's config.json");
  app.add_flag("--cont", options.cont, "Run only what has no complete result in --root");
  app.add_option("--root", options.root, "The folder for results");
  app.add_option("--suffix", options.suffix, "Added to each result file's name")
      ->check(check_suffix);
  app.add_option("--grad_sample_modes", modes,
                 "baseline runs a layer as named; hooks runs it with per-sample gradients")
      ->check(CLI::IsMember({"baseline", "hooks"}));
  app.add_flag("--no_save", options.no_save, "Write no files");
  app.add_flag("-v,--verbose", options.verbose, "Print every run");
  app.add_option("--timer", options.timer)->check(CLI::IsMember({kHostTimer, kEventTimer}));
  app.add_option("--timeout", options.timeout_seconds, "Seconds that one run may take")
      ->check(CLI::PositiveNumber);
  app.add_option("--device", options.device, "auto, cpu, cuda or cuda:N");
  app.add_option("--threads", options.threads, "LibTorch's intra-op threads")
      ->transform(integer_from(1, kMaxThreads));
}

}  // namespace

std::optional<Options> parse_options(int argc, char** argv, const Layers& layers) {
  Options options;
  options.layers = layers.names;
  options.config_file = installed_config_file();
  std::vector<std::string> modes{"baseline"};
  CLI::App app("Time and memory of layers, with no gate", "layer_bench");
  app.set_version_flag("--version", "perfgate " PERFGATE_VERSION);
  app.footer(
      "Examples:\n"
      "  layer_bench --grad_sample_modes baseline hooks --batch_sizes 16 64 --num_runs 5\n"
      "  layer_bench -c config.json --cont\n\n"
      "Exit codes: 0 all ran or were skipped, 1 some failed, 2 bad input");
  define_flags(app, options, modes);
  try {
    app.parse(command_words(argc, argv));
  } catch (const CLI::Success& help) {
    app.exit(help);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw Error(fmt::format("{}; see --help", one_line(error.what())));
  }

  std::vector<std::string> names;
  for (const auto& layer : options.layers) {
    for (const auto& mode : modes) {
      names.push_back(mode == "hooks" ? layers.with_grad_samples(layer) : layer);
    }
  }
  options.layers = names;
  drop_repeats(options.layers);
  drop_repeats(options.batch_sizes);
  return options;
}

}  // namespace perfgate::layer_bench
