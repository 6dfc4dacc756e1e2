#pragma once

#include <optional>
#include <string>

#include "model/shard.h"

namespace perfgate {

/// When and how some results were taken.
struct RunContext {
  std::string started{};  ///< As utc_text() writes it, so that it sorts as text.
  std::string version{};  ///< Of perfgate.
  std::string command{};
  std::optional<Shard> shard{};
  /// These two are as the CI service names them, or the commit as git does. The shards of one run
  /// agree in both.
  std::string commit{};
  std::string pipeline{};
  bool unfinished = false;
  bool dirty = false;  ///< A tracked file differed from the commit.

  bool operator==(const RunContext&) const = default;
  static void fields(auto& self, auto& field) {
    field.sparse("started", self.started);
    field.sparse("version", self.version);
    field.sparse("command", self.command);
    field("shard", self.shard);
    field.sparse("commit", self.commit);
    field.sparse("dirty", self.dirty);
    field.sparse("pipeline", self.pipeline);
    field.sparse("unfinished", self.unfinished);
  }
};

/// A working tree of git's. Its commit is empty outside one.
struct Checkout {
  std::string commit{};
  bool dirty = false;
};

/// The context of a run that starts now.
RunContext begin_run(std::string command, std::optional<Shard> shard = {},
                     const Checkout& checkout = {});

}  // namespace perfgate
