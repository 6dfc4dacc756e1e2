#pragma once

#include <optional>
#include <string>

#include "io/files.h"
#include "run/protocol.h"

namespace perfgate {

/// One end of the socket between the orchestrator and a worker.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  [[nodiscard]] int descriptor() const { return socket_.get(); }

  /// If the other end is gone, this does nothing, and the next read says so.
  void send(const Message& message);
  /// Blocks until some bytes arrive. False once the other end is gone.
  bool read_more();
  /// The next message, if all of it has been read.
  std::optional<Message> take();

 private:
  Descriptor socket_;
  std::string buffer_;
  std::size_t searched_ = 0;  ///< The buffer has no line end before this.
};

}  // namespace perfgate
