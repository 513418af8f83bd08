// Builds a document from the events of the JSON parser, within a limit on its depth.
//
// The library's own builder copies all that an ordered object holds whenever that grows.
#pragma once

#include <fmt/format.h>

#include <vector>

#include "roofline/error.hpp"
#include "roofline/formats/json.hpp"

namespace roofline {

class JsonBuilder final : public Json::json_sax_t {
 public:
  explicit JsonBuilder(std::size_t most_depth) : most_depth_(most_depth) {}

  Json take() { return std::move(values_.front()); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(value); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(); }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

  bool key(std::string& name) override {
    keys_.push_back(name);
    return true;
  }

  bool end_object() override {
    const std::size_t count = values_.size() - starts_.back();
    Json::object_t object;
    object.reserve(count);
    for (std::size_t back = count; back > 0; --back) {
      object[keys_[keys_.size() - back]] = std::move(values_[values_.size() - back]);
    }
    keys_.resize(keys_.size() - count);
    return close(std::move(object));
  }

  bool end_array() override {
    return close(Json::array_t(std::move_iterator(values_.begin() + starts_.back()),
                               std::move_iterator(values_.end())));
  }

 private:
  bool add(Json value) {
    values_.push_back(std::move(value));
    return true;
  }

  bool open() {
    starts_.push_back(std::ssize(values_));
    return starts_.size() <= most_depth_ + 1
               ? true
               : throw Error(fmt::format("more than {} levels of nesting", most_depth_));
  }

  bool close(Json whole) {
    values_.resize(starts_.back());
    starts_.pop_back();
    return add(std::move(whole));
  }

  std::size_t most_depth_;
  std::vector<Json> values_;  ///< Those of the objects and lists that are open.
  std::vector<std::string> keys_;
  std::vector<std::ptrdiff_t> starts_;
};

}  // namespace roofline
