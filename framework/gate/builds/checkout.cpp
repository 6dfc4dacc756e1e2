#include "gate/builds/checkout.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "gate/git.h"
#include "io/text.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCheckoutMark = ".perfgate-checkout";

/// From the top of the working tree, and empty for a path outside it.
fs::path place_of(const fs::path& path) {
  std::error_code unreadable;
  const fs::path place =
      path.is_absolute() ? fs::weakly_canonical(path, unreadable).lexically_relative(working_tree())
                         : fs::path();
  return place.empty() || *place.begin() == ".." ? fs::path() : place;
}

/// The "." sets it apart from any link that the commit or its build has made.
fs::path link_target(const fs::path& top, const fs::path& place) { return top / "." / place; }

}  // namespace

const fs::path& working_tree() {
  static const fs::path kTop = fs::canonical(git({"rev-parse", "--show-toplevel"}));
  return kTop;
}

void make_runnable(const fs::path& checkout) {
  const std::string listed =
      git({"-C", working_tree(), "ls-files", "-z", "--others", "--directory"});
  std::set<fs::path> untracked;
  for (const std::string_view name : split(listed, '\0')) {
    untracked.emplace(name.substr(0, name.find_last_not_of('/') + 1));
  }
  // An earlier job's may lead to another clone, or to a file that today's commit has taken up.
  std::vector<fs::path> stale;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(checkout)) {
    const fs::path place = entry.path().lexically_relative(checkout);
    const std::string target = entry.is_symlink() ? fs::read_symlink(entry).string() : "";
    if (target.ends_with(link_target("/", place).string()) &&
        (target != link_target(working_tree(), place) || !untracked.contains(place))) {
      stale.push_back(entry);
    }
  }
  std::error_code taken;  // By the checkout's own file, or by another job's link.
  for (const fs::path& link : stale) {
    fs::remove(link, taken);
  }
  for (const fs::path& place : untracked) {
    if (!checkout.string().starts_with((working_tree() / place / "").string())) {
      fs::create_directories((checkout / place).parent_path(), taken);
      fs::create_symlink(link_target(working_tree(), place), checkout / place, taken);
    }
  }
  if (!fs::exists(checkout / kCheckoutMark)) {
    write_file_atomically(checkout / kCheckoutMark, "");
  }
}

std::vector<std::string> variables_in(const fs::path& checkout,
                                      const std::vector<std::string>& binaries) {
  const auto is_its_own = [&](const fs::path& place) {
    std::error_code unreadable;
    return fs::exists(checkout / place, unreadable) ||
           std::ranges::any_of(binaries, [&](const fs::path& binary) {
             return *binary.lexically_normal().begin() == *place.begin();
           });
  };
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    std::string text = *entry;
    const bool is_shared = text.starts_with("HOME=") || text.starts_with("PERFGATE_");
    for (std::size_t end = is_shared ? std::string::npos : text.find('='); end < text.size();) {
      const std::size_t start = end + 1;
      end = std::min(text.find(':', start), text.size());
      const fs::path place = place_of(text.substr(start, end - start));
      if (!place.empty() && is_its_own(place)) {
        const std::string moved = place == "." ? checkout : checkout / place;
        text.replace(start, end - start, moved);
        end = start + moved.size();
      }
    }
    if (text != *entry) {
      variables.push_back(std::move(text));
    }
  }
  return variables;
}

fs::path checkout_of(const fs::path& file) {
  fs::path checkout = file;
  std::error_code unreadable;
  while (checkout.has_relative_path() && !fs::exists(checkout / kCheckoutMark, unreadable)) {
    checkout = checkout.parent_path();
  }
  return checkout.is_absolute() && checkout.has_relative_path() ? checkout : fs::path();
}

void move_into_checkout(Program& program) {
  const fs::path checkout = checkout_of(program.command.front());
  if (checkout.empty()) {
    return;
  }
  program.folder = checkout / place_of(fs::current_path());
  fs::create_directories(program.folder);
  std::ranges::move(variables_in(checkout), std::back_inserter(program.variables));
}

}  // namespace perfgate
