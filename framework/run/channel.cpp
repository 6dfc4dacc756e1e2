#include "run/channel.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "io/error.h"
#include "io/json_reader.h"
#include "io/text.h"

namespace perfgate {

void Channel::send(const Message& message) {
  const std::string line = encode_message(message);
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) {
      return;
    }
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

bool Channel::read_more() {
  std::array<char, 16384> bytes{};
  const ssize_t count = recv(socket_.get(), bytes.data(), bytes.size(), 0);
  if (count <= 0) {
    return count < 0 && errno == EINTR;
  }
  buffer_.append(bytes.data(), count);
  if (buffer_.size() > kMaxJsonBytes) {
    throw Error("the step's trace is larger than the limit of " + format_bytes(kMaxJsonBytes) +
                "; measure a smaller step");
  }
  return true;
}

std::optional<Message> Channel::take() {
  const std::size_t end = buffer_.find('\n', searched_);
  if (end == std::string::npos) {
    searched_ = buffer_.size();
    return std::nullopt;
  }
  const std::string line = buffer_.substr(0, end);
  buffer_.erase(0, end + 1);
  searched_ = 0;
  return decode_message(line);
}

}  // namespace perfgate
