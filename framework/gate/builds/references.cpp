#include "gate/builds/references.h"

#include "io/text.h"

namespace perfgate {
namespace {

std::string alias_of(const StoredBaseline& baseline) {
  return stable_hash(fmt::format("{}\n{}\n{}\n{}", environment_key(baseline.environment),
                                 case_name(baseline.id), baseline.recorded, baseline.build));
}

/// A library that is opened by its whole path is today's, whatever was kept.
void require_kept_libraries(const KeptBuild& kept, const LoadedCode& loaded, FileHashes& hashes) {
  for (const std::filesystem::path& library : loaded.own_libraries()) {
    const auto original = kept.manifest.originals.find(library.filename());
    if (original != kept.manifest.originals.end() && !lies_under(library, kept.files) &&
        hashes.of(library) != original->second) {
      throw Error(fmt::format("it loads {}, which has changed since, in place of its own copy",
                              library.string()));
    }
  }
}

}  // namespace

ReferenceBuild same_build(const CaseRunner& runner) {
  return {"this very build, which is the one behind the baseline", runner.test().binary};
}

std::vector<BuildSource> ReferenceBuilds::sources() {
  std::vector<BuildSource> all{[this](const CaseRunner& runner, const StoredBaseline& baseline) {
    return find(runner, baseline);
  }};
  all.insert(all.end(), fallbacks_.begin(), fallbacks_.end());
  return all;
}

KeptBuildPtr ReferenceBuilds::open(const std::string& name) {
  KeptBuildPtr& kept = open_[name];
  kept = kept ? kept : cache_.find(name);
  return kept;
}

ReferenceBuild ReferenceBuilds::find(const CaseRunner& runner, const StoredBaseline& baseline) {
  const LoadedCode& today = runner.hello().code;
  if (!baseline.build.empty() && today.libtorch == baseline.libtorch &&
      name_of(runner, today) == baseline.build) {
    return same_build(runner);
  }
  KeptBuildPtr kept = open(baseline.build);
  const bool adopted = !kept;
  kept = kept ? kept : open(alias_of(baseline));
  if (!kept) {
    throw Error(fmt::format(
        "{}, and `perfgate record` keeps one",
        baseline.build.empty() ? "the baseline names none" : "the cache has no " + baseline.build));
  }
  const auto verify = [this, kept, libtorch = baseline.libtorch](
                          const Hello& its, const LoadedCode& loaded, const LoadedCode& /*other*/) {
    if (!libtorch.empty() && its.code.libtorch != libtorch) {
      throw Error("the LibTorch that it was recorded with is no longer there");
    }
    require_kept_libraries(*kept, loaded, hashes_);
  };
  return {.name = adopted ? "a reference build that passed this baseline"
                          : "the reference build " + baseline.build,
          .binary = kept->files / kept->manifest.program,
          .library_path = library_path_of(*kept, today),
          .verify = verify};
}

std::string ReferenceBuilds::name_of(const CaseRunner& runner, const LoadedCode& code) {
  std::error_code gone;
  return std::filesystem::equivalent(runner.test().binary, code.program, gone)
             ? name_build(code, hashes_)
             : "";
}

void ReferenceBuilds::keep(const CaseRunner& runner, const LoadedCode& code) {
  const std::string name = name_of(runner, code);
  if (name.empty()) {
    throw Error(runner.test().binary.string() + " only starts the program that has the test");
  }
  KeptBuildPtr& kept = open_[name];
  if (!kept) {
    kept = cache_.obtain(name, [&](const std::filesystem::path& folder) {
      return copy_build(code, hashes_, folder);
    });
  }
  if (kept->manifest.bytes > limit_bytes_) {
    throw Error(fmt::format("it takes {}, which is over --cache-size",
                            format_bytes(static_cast<double>(kept->manifest.bytes))));
  }
}

void ReferenceBuilds::adopt(const CaseRunner& runner, const LoadedCode& code,
                            const StoredBaseline& baseline) {
  try {
    if (open(baseline.build) || open(alias_of(baseline))) {
      return;
    }
  } catch (const Error&) {
    cache_.discard(baseline.build);
  }
  keep(runner, code);
  if (const std::string name = name_of(runner, code); name != baseline.build) {
    cache_.link(alias_of(baseline), name);
  }
}

}  // namespace perfgate
