#include "gate/builds/references.h"

#include "gate/builds/commit_builds.h"
#include "gate/builds/inputs.h"
#include "gate/python.h"
#include "io/codec.h"
#include "io/text.h"
#include "store/input_copy.h"

namespace perfgate {
namespace {

/// One case's inputs may take one part in this many of the cache.
constexpr std::int64_t kInputsShare = 4;

std::string alias_of(const StoredBaseline& baseline) {
  return stable_hash(fmt::format("{}\n{}\n{}\n{}", environment_key(baseline.environment),
                                 case_name(baseline.id), baseline.recorded, baseline.build));
}

/// What the cache calls a build with the files that a case reads.
std::string name_with(const std::string& build, const std::optional<Inputs>& inputs) {
  return build.empty() || inputs.value_or(Inputs{}) == Inputs{}
             ? build
             : stable_hash(build + encode(*inputs).to_line());
}

/// A library that is found by a path which was not kept is today's.
void require_kept_libraries(const KeptBuild& kept, const KeptBuild& inputs,
                            const LoadedCode& loaded) {
  for (const std::filesystem::path& library : loaded.own_libraries()) {
    const auto original = kept.manifest.originals.find(library.filename());
    if (original != kept.manifest.originals.end() && !lies_under(library, kept.files) &&
        !lies_under(library, inputs.files) && hash_once(library) != original->second) {
      throw Error(fmt::format("it loads {}, which has changed since, in place of its own copy",
                              library.string()));
    }
  }
}

/// Whether the kept code is what has been loaded `today`, with libraries that are among `inputs`.
bool is_todays(const KeptBuild& code, const Inputs& inputs, const LoadedCode& today) {
  std::map<std::string, std::string> later = code.manifest.originals;
  for (const auto& [name, path] : files_of(today)) {
    const auto original = later.extract(name);
    if (original.empty() || original.mapped() != hash_once(path)) {
      return false;
    }
  }
  return std::ranges::all_of(later, [&](const auto& one) {
    return std::ranges::binary_search(inputs.others, one.second);
  });
}

/// What does not fit a variable is not swapped, and the reference is then seen to read today's.
std::string spell_swaps(const std::map<std::string, std::string>& swaps) {
  constexpr std::size_t kMostBytes = 100'000;
  std::string text = fmt::format("{}=", kSwapsVariable);
  for (const auto& [path, copy] : swaps) {
    const std::string lines = fmt::format("{}\n{}\n", path, copy);
    if (std::ranges::count(lines, '\n') == 2 && text.size() + lines.size() < kMostBytes) {
      text += lines;
    }
  }
  return text;
}

}  // namespace

ReferenceBuild same_build(const CaseRunner& runner, const std::optional<Inputs>& inputs) {
  const auto verify = [&runner, inputs](const Hello& /*hello*/, const Counts& /*its*/,
                                        const Counts& candidate) {
    if (inputs) {
      require_inputs(runner, *inputs, candidate);
    }
  };
  return {.name = "this very build",
          .binary = runner.test().binary,
          .is_itself = true,
          .verify = verify};
}

ReferenceBuilds::ReferenceBuilds(const Settings& settings, std::vector<BuildSource> fallbacks)
    : cache_(settings.cache_folder, settings.cache_bytes),
      limit_bytes_(settings.cache_bytes),
      fallbacks_(std::move(fallbacks)),
      from_git_(
          std::bind_front(&CommitBuilds::recorded, std::make_shared<CommitBuilds>(settings))) {}

std::vector<BuildSource> ReferenceBuilds::sources() {
  std::vector<BuildSource> all{[this](const CaseRunner& runner, const StoredBaseline& baseline) {
    ReferenceBuild build = find(runner, baseline);
    if (!fallbacks_.empty()) {
      build.verify = [verify = build.verify](const Hello& hello, const Counts& its,
                                             const Counts& candidate) {
        if (candidate.starts_programs) {
          throw Error("it starts a program, and only a commit has all the files that one may read");
        }
        verify(hello, its, candidate);
      };
    }
    return build;
  }};
  all.insert(all.end(), fallbacks_.begin(), fallbacks_.end());
  if (fallbacks_.empty()) {
    all.push_back(from_git_);
  }
  return all;
}

KeptBuildPtr ReferenceBuilds::open(const std::string& name) {
  KeptBuildPtr& kept = open_[name];
  kept = kept ? kept : cache_.find(name);
  return kept && (kept->manifest.code.empty() || open(kept->manifest.code)) ? kept : nullptr;
}

ReferenceBuild ReferenceBuilds::find(const CaseRunner& runner, const StoredBaseline& baseline) {
  const LoadedCode& today = runner.hello().code;
  const std::string name = name_of(runner, today);
  const bool has_its_libtorch = today.libtorch == baseline.libtorch;
  const bool has_its_code = has_its_libtorch && !name.empty() && name == baseline.build;
  const KeptBuildPtr adopted = open(alias_of(baseline));
  if (has_its_code && baseline.inputs == Inputs{} && !adopted) {
    return same_build(runner, Inputs{});
  }
  const KeptBuildPtr kept = adopted ? adopted : open(name_with(baseline.build, baseline.inputs));
  if (has_its_code && (!kept || kept->manifest.inputs.empty())) {
    return same_build(runner, baseline.inputs.value_or(Inputs{}));
  }
  if (!kept) {
    throw Error(fmt::format(
        "{}, and `perfgate record` keeps one only if the case passes",
        baseline.build.empty() ? "the baseline names none" : "the cache has no " + baseline.build));
  }
  const KeptBuildPtr code = kept->manifest.code.empty() ? kept : open(kept->manifest.code);
  const Inputs known = list_contents(kept->manifest.inputs);
  const auto swaps = list_swaps(*kept, project_of(runner));
  if (swaps.empty() && has_its_libtorch && !name.empty() && is_todays(*code, known, today)) {
    return same_build(runner, known);
  }
  const auto verify = [&runner, code, kept, known, libtorch = baseline.libtorch](
                          const Hello& hello, const Counts& its, const Counts& candidate) {
    if (!libtorch.empty() && hello.code.libtorch != libtorch) {
      throw Error("the LibTorch that it was recorded with is no longer there");
    }
    require_kept_libraries(*code, *kept, its.code);
    // A build that does not tell what it has opened is taken to read what today's does.
    require_inputs(runner, known, its.opened ? its : candidate);
  };
  ReferenceBuild build{.name = adopted ? "a reference build that passed this baseline"
                                       : "the reference build " + baseline.build,
                       .binary = kept->files / kept->manifest.program,
                       .variables = {"LD_LIBRARY_PATH=" + library_path_of(*code, today)},
                       .verify = verify};
  if (is_python(build.binary)) {
    const std::filesystem::path project = kept->manifest.project;
    build.variables.push_back(spell_moves(
        {{project_of(runner), kept->files / project.relative_path()}, {"/", kept->files}}));
  }
  if (!swaps.empty()) {
    build.variables.push_back(spell_swaps(swaps));
  }
  return build;
}

std::string name_of(const CaseRunner& runner, const LoadedCode& code) {
  std::error_code gone;
  return std::filesystem::equivalent(runner.test().binary, code.program, gone) ? name_build(code)
                                                                               : "";
}

KeptBuildPtr ReferenceBuilds::obtain(const std::string& name, const BuildCache::Fill& fill) {
  KeptBuildPtr& kept = open_[name];
  kept = kept ? kept : cache_.obtain(name, fill);
  if (kept->manifest.bytes > limit_bytes_) {
    throw Error(fmt::format("it takes {}, which is over --cache-size",
                            format_bytes(static_cast<double>(kept->manifest.bytes))));
  }
  return kept;
}

std::string ReferenceBuilds::keep(const CaseRunner& runner, const Counts& counts) {
  const std::string build = name_of(runner, counts.code);
  if (build.empty()) {
    throw Error(runner.test().binary.string() + " only starts the program that has the test");
  }
  const KeptBuildPtr code =
      obtain(build, [&](const auto& folder) { return copy_build(counts.code, folder); });
  const std::vector<ReadFile> files = inputs_of(counts);
  const std::filesystem::path project = project_of(runner);
  std::string name = name_with(build, describe_inputs(files, project));
  obtain(name, [&](const auto& folder) {
    // A pipeline's cache is uploaded, where strangers' pull requests can read it. It has git for
    // these.
    const std::int64_t bytes = runner.settings().for_job ? -1 : limit_bytes_ / kInputsShare;
    return copy_inputs(*code, counts.code.program, files, project, bytes, folder);
  });
  return name;
}

void ReferenceBuilds::adopt(const CaseRunner& runner, const Counts& counts,
                            const StoredBaseline& baseline, bool lacked_build) {
  const std::string own = name_with(baseline.build, baseline.inputs);
  try {
    const KeptBuildPtr adopted = open(alias_of(baseline));
    const KeptBuildPtr kept = adopted ? adopted : open(own);
    if (kept &&
        (!lacked_build ||
         find_changed(list_contents(kept->manifest.inputs), inputs_of(counts), {}).empty())) {
      return;
    }
  } catch (const Error&) {
    cache_.discard(own);
  }
  if (const std::string name = keep(runner, counts); name != own) {
    cache_.link(alias_of(baseline), name);
    open_.erase(alias_of(baseline));
  }
}

}  // namespace perfgate
