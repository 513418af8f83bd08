// Messages between the library and its child, over a socket.
#pragma once

#include <string_view>

#include "api/process.hpp"
#include "roofline/formats/json.hpp"

namespace roofline::api {

/// Each is a length and then CBOR, whose text need not be UTF-8.
class Channel {
 public:
  explicit Channel(File socket) : socket_(std::move(socket)) {}

  /// What is sent after the other end closed is dropped, with no signal.
  void send(const Json& message) const;
  void send_bytes(std::string_view bytes) const;

  /// Null, or nothing, once the other end has closed.
  [[nodiscard]] Json receive() const;
  [[nodiscard]] std::optional<std::string> receive_bytes() const;

  /// Waits that long at most, or until a signal comes.
  [[nodiscard]] bool is_ready(std::chrono::milliseconds patience) const;

 private:
  File socket_;
};

}  // namespace roofline::api
