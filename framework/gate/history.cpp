#include "gate/history.h"

#include <algorithm>
#include <map>
#include <random>
#include <span>
#include <thread>
#include <utility>

#include "gate/git.h"
#include "io/error.h"
#include "io/text.h"
#include "process/janitor.h"
#include "store/history_file.h"

namespace perfgate {
namespace {

/// Each lost race means that another job has won one, so only failures with no winner count.
constexpr int kMostFailures = 4;
constexpr std::size_t kFilesInARead = 64;

std::string history_tip() { return ask_git({"rev-parse", "--verify", kHistoryRef}).value_or(""); }

/// Calls `attempt` with what `look` gives, until it succeeds.
void retry(const std::function<std::string()>& look,
           const std::function<void(const std::string&)>& attempt) {
  std::string seen = look();
  for (int failures = 0;;) {
    try {
      attempt(seen);
      return;
    } catch (const Error&) {
      std::this_thread::sleep_for(
          std::chrono::milliseconds(std::random_device()() % (100U << failures)));
      const std::string now = look();
      failures += std::exchange(seen, now) == now ? 1 : 0;
      if (failures == kMostFailures) {
        throw;
      }
    }
  }
}

/// Moves the ref to a commit with its own files, those of the commit `other`, and `files`.
void extend_history(const std::string& other, const std::vector<HistoryFile>& files,
                    const std::string& message) {
  const ScratchFolder scratch;
  std::vector<std::string> variables{"GIT_INDEX_FILE=" + (scratch.path() / "index").string()};
  for (const char* role : {"AUTHOR", "COMMITTER"}) {
    variables.push_back(fmt::format("GIT_{}_NAME=perfgate", role));
    variables.push_back(fmt::format("GIT_{}_EMAIL=perfgate@invalid", role));
  }
  const std::string top = git({"rev-parse", "--absolute-git-dir"});
  const auto run = [&](std::vector<std::string> arguments) {
    // From there, paths are not relative to the working folder, and no sparse checkout applies.
    arguments.insert(arguments.begin(),
                     {"-C", top, "--git-dir=.", "-c", "core.sparseCheckout=false", "-c",
                      "core.splitIndex=false"});
    return git(arguments, fmt::format("{} cannot be updated", kHistoryRef), variables);
  };
  retry(history_tip, [&](const std::string& tip) {
    if (!other.empty() && !tip.empty() && ask_git({"merge-base", "--is-ancestor", other, tip})) {
      return;
    }
    if (!other.empty() && (tip.empty() || ask_git({"merge-base", "--is-ancestor", tip, other}))) {
      run({"update-ref", kHistoryRef, other, tip});
      return;
    }
    std::vector<std::string> read{"read-tree"};
    std::vector<std::string> commit{"commit-tree", "--no-gpg-sign", "-m", message};
    for (const std::string& parent : {tip, other}) {
      if (!parent.empty()) {
        read.push_back(parent);
        commit.insert(commit.end(), {"-p", parent});
      }
    }
    run(read.size() > 1 ? read : std::vector<std::string>{"read-tree", "--empty"});
    for (const HistoryFile& file : files) {
      write_file_atomically(scratch.path() / "run", file.text);
      const std::string blob = run({"hash-object", "-w", "--no-filters", scratch.path() / "run"});
      run({"update-index", "--add", "--cacheinfo", "100644", blob, file.path});
    }
    commit.push_back(run({"write-tree"}));
    if (!other.empty() || tip.empty() || commit.back() != run({"rev-parse", tip + "^{tree}"})) {
      run({"update-ref", kHistoryRef, run(commit), tip});
    }
  });
}

/// An address may hold a token, so no error repeats it.
std::string remote_tip(const std::string& remote) {
  const std::string listed =
      git({"ls-remote", "--", remote, kHistoryRef}, "the remote cannot be read");
  return listed.substr(0, listed.find('\t'));
}

void take_in(const std::string& remote, const std::string& tip) {
  if (!tip.empty()) {
    git({"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules",
         "--refmap=", "--", remote, kHistoryRef},
        "the remote's history cannot be fetched");
    extend_history(tip, {}, "Merge two histories");
  }
}

std::string commit_of_run(const RunContext& run) {
  if (run.commit.empty() || run.dirty) {
    throw Error(fmt::format("the run of {} {}; give --commit to say which it stands for",
                            one_line(run.started),
                            run.dirty ? "had changes that were not committed" : "names no commit"));
  }
  // A shallow clone may lack it.
  std::string commit =
      ask_git({"rev-parse", "--verify", "--end-of-options", run.commit + "^{commit}"})
          .value_or(run.commit);
  if (!is_commit_name(commit)) {
    throw Error(fmt::format("the run of {} is of \"{}\", which is no commit; give --commit",
                            one_line(run.started), one_line(run.commit)));
  }
  return commit;
}

struct StoredRun {
  std::string blob;
  std::size_t bytes;
  std::string path;
  std::string commit;
};

/// In the order of their commits; or of their starts, if this clone lacks any of those.
std::vector<StoredRun> list_runs(const std::string& tip) {
  const std::string listed = git({"ls-tree", "-r", "-l", "-z", "--full-tree", tip});
  std::vector<StoredRun> runs;
  std::map<std::string, std::size_t, std::less<>> ranks;
  for (const std::string_view entry : split(listed, '\0')) {
    const std::vector<std::string_view> words = split(entry.substr(0, entry.find('\t')), ' ');
    const std::string path(entry.substr(entry.find('\t') + 1));
    if (const std::string commit = commit_of_history_file(path);
        !commit.empty() && words.at(1) == "blob") {
      runs.push_back({std::string(words.at(2)), parse_number<std::size_t>(words.at(3)).value_or(0),
                      path, commit});
      ranks[commit] = 0;
    }
  }
  std::vector<std::string> walk{"rev-list", "--date-order", "--reverse"};
  for (const auto& [commit, rank] : ranks) {
    walk.push_back(commit);
  }
  const std::string ordered = ask_git(walk).value_or("");
  std::size_t next = 0;
  for (const std::string_view commit : split(ordered, '\n')) {
    if (const auto found = ranks.find(commit); found != ranks.end()) {
      found->second = ++next;
    }
  }
  std::ranges::stable_sort(runs, {}, [&](const StoredRun& run) { return ranks.at(run.commit); });
  return runs;
}

}  // namespace

std::vector<std::string> add_to_history(const Runs& runs, const std::string& commit) {
  require_repository();
  const std::string given =
      commit.empty() ? ""
                     : find_commit(commit, "--commit " + one_line(commit) + ": no such commit");
  std::vector<HistoryFile> files;
  std::vector<std::string> lines;
  for (const Results& results : runs) {
    const std::string own = given.empty() ? commit_of_run(results.run) : given;
    files.push_back(format_history_run({own, subject_of(own), results.run.started}, results.cases));
    if (files.back().cases == 0) {
      throw Error(fmt::format("the run of {} measured no case", one_line(results.run.started)));
    }
    lines.push_back(fmt::format("Added {} of {} cases at {:.12}", files.back().cases,
                                results.cases.size(), own));
  }
  extend_history("", files, join(lines, "\n"));
  return lines;
}

void fetch_history(const std::string& remote) {
  require_repository();
  take_in(remote, remote_tip(remote));
}

void push_history(const std::string& remote) {
  retry([&] { return remote_tip(remote); },
        [&](const std::string& tip) {
          take_in(remote, tip);
          git({"push", "--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no",
               "--", remote, fmt::format("{0}:{0}", kHistoryRef)},
              fmt::format(
                  "the push failed. The runs are kept in this clone's {}, and go with the next one",
                  kHistoryRef));
        });
}

History read_history() {
  require_repository();
  const std::string tip = history_tip();
  const std::vector<StoredRun> runs = tip.empty() ? std::vector<StoredRun>{} : list_runs(tip);
  if (runs.empty()) {
    throw Error(fmt::format(
        "{} has no run: add one with `perfgate history add`, or fetch them with --remote origin",
        kHistoryRef));
  }
  HistoryReader reader;
  for (std::size_t first = 0; first < runs.size(); first += kFilesInARead) {
    const auto some = std::span(runs).subspan(first, std::min(kFilesInARead, runs.size() - first));
    std::vector<std::string> command{"show", "--no-textconv"};
    for (const StoredRun& run : some) {
      if (run.bytes > kMaxJsonBytes) {
        throw Error(fmt::format("{}:{}: it is over the limit of {}", kHistoryRef, run.path,
                                format_bytes(kMaxJsonBytes)));
      }
      command.push_back(run.blob);
    }
    const std::string texts = git(command) + "\n";
    std::size_t start = 0;
    for (const StoredRun& run : some) {
      reader.add(std::string_view(texts).substr(std::min(start, texts.size()), run.bytes),
                 fmt::format("{}:{}", kHistoryRef, one_line(run.path)));
      start += run.bytes;
    }
  }
  return std::move(reader).finish();
}

}  // namespace perfgate
