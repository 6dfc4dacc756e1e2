#include "gate/python.h"

#include <map>

#include "gate/builds/checkout.h"
#include "io/system.h"
#include "io/text.h"
#include "process/variables.h"

namespace perfgate {
namespace {

constexpr const char* kOwnEnvironment = ".perfgate-python";

struct Interpreter {
  std::string program;
  std::filesystem::path worker_library;
};

/// Runs one of the package's modules, and gives what it has printed.
std::string ask_python(const std::string& python, std::vector<std::string> words) {
  words.insert(words.begin(), {python, "-P", "-m"});
  Supervisor process({.command = words, .output = Program::Output::kAnswer});
  if (process.wait() != 0) {
    throw Error(fmt::format(
        "`{}` failed, and so Python's tests cannot run. They need Python 3.11 or later with the "
        "pip package perfgate, which --python can name",
        join(words, " ")));
  }
  return process.output();
}

const Interpreter& prepare_python(const std::string& python) {
  static std::map<std::string, Interpreter> prepared;
  if (!prepared.contains(python)) {
    const std::string answer = ask_python(python, {"perfgate.launch"});
    const auto words = split(answer, '\0');  // A customised site may have printed before them.
    const Interpreter found{std::string(words.at(words.size() - 2)), words.back()};
    prepared[python] = prepared[found.program] = found;
  }
  return prepared.at(python);
}

void activate_environment(const std::filesystem::path& checkout,
                          std::vector<std::string>& variables) {
  const std::filesystem::path folder = checkout / kOwnEnvironment;
  prepend_to(variables, "PATH", folder / "bin");
  set_variable(variables, "VIRTUAL_ENV", folder);
  set_variable(variables, "UV_PROJECT_ENVIRONMENT", folder);
  // Or torch.utils.cpp_extension.load() would build both sides' extensions into one folder.
  set_variable(variables, "TORCH_EXTENSIONS_DIR", folder / "torch_extensions");
}

}  // namespace

std::string find_python(const Settings& settings) {
  const std::string own = environment_variable("_PERFGATE_OWN_PYTHON");  // The pip command sets it.
  return prepare_python(!settings.python.empty() ? settings.python
                        : own.empty()            ? "python3"
                                                 : own)
      .program;
}

void run_with_python(const Settings& settings, Program& program) {
  std::string python = find_python(settings);
  if (const std::filesystem::path checkout = checkout_of(program.command.front());
      !checkout.empty()) {
    program.variables.push_back(spell_moves({{working_tree(), checkout}}));
    if (exists(checkout / kOwnEnvironment)) {
      activate_environment(checkout, program.variables);
      python = checkout / kOwnEnvironment / "bin/python";
    }
  }
  const std::filesystem::path& library = prepare_python(python).worker_library;
  // It stands in for malloc and open. LD_PRELOAD cannot hold a path with a space.
  prepend_to(program.variables, "LD_LIBRARY_PATH", library.parent_path());
  prepend_to(program.variables, "LD_PRELOAD", library.filename());
  if (environment_variable("PYTHONHASHSEED").empty()) {
    program.variables.emplace_back("PYTHONHASHSEED=0");
  }
  program.command.insert(program.command.begin(), {python, "-P", "-m", "perfgate.worker"});
}

std::string spell_moves(
    const std::vector<std::pair<std::filesystem::path, std::filesystem::path>>& moves) {
  std::string text = "PERFGATE_WORKER_MOVES=";
  for (const auto& [from, to] : moves) {
    text += from.empty() ? "" : fmt::format("{}\n{}\n", from.string(), to.string());
  }
  return text;
}

void make_own_environment(const Settings& settings, const std::filesystem::path& checkout,
                          std::vector<std::string>& variables) {
  ask_python(find_python(settings),
             {"perfgate.environment", checkout / kOwnEnvironment, working_tree()});
  activate_environment(checkout, variables);
}

}  // namespace perfgate
