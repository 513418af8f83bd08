// Messages between the library and its child.
#include "api/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

namespace roofline::api {
namespace {

/// Returns whether all of the bytes were moved.
template <class Byte, class Move>
bool move_all(Byte* bytes, std::size_t size, const Move& move) {
  while (size > 0) {
    const ssize_t moved = TEMP_FAILURE_RETRY(move(bytes, size));
    if (moved <= 0) {
      return false;
    }
    bytes += moved;
    size -= moved;
  }
  return true;
}

}  // namespace

void Channel::send(const Json& message) const {
  std::string bytes;
  Json::to_cbor(message, bytes);
  send_bytes(bytes);
}

void Channel::send_bytes(std::string_view bytes) const {
  const auto put = [&](const char* from, std::size_t size) {
    return ::send(socket_.descriptor(), from, size, MSG_NOSIGNAL);
  };
  const std::uint64_t size = bytes.size();
  if (move_all(reinterpret_cast<const char*>(&size), sizeof size, put)) {
    move_all(bytes.data(), bytes.size(), put);
  }
}

Json Channel::receive() const {
  const std::optional<std::string> bytes = receive_bytes();
  return bytes ? Json::from_cbor(*bytes) : Json();
}

std::optional<std::string> Channel::receive_bytes() const {
  const auto get = [&](char* to, std::size_t size) { return read(socket_.descriptor(), to, size); };
  std::uint64_t size = 0;
  if (!move_all(reinterpret_cast<char*>(&size), sizeof size, get)) {
    return std::nullopt;
  }
  std::string bytes(size, '\0');
  return move_all(bytes.data(), size, get) ? std::optional(std::move(bytes)) : std::nullopt;
}

bool Channel::is_ready(std::chrono::milliseconds patience) const {
  pollfd ready{.fd = socket_.descriptor(), .events = POLLIN};
  return poll(&ready, 1, static_cast<int>(patience.count())) > 0;
}

}  // namespace roofline::api
