// A result, as the structures of the C interface.
#include <deque>

#include "api/library/program_cache.hpp"

namespace roofline::library {
namespace {

/// The structures point into its document.
class Analysis : public RooflineAnalysis {
 public:
  explicit Analysis(std::string text)
      : RooflineAnalysis{}, text_(std::move(text)), document_(Json::parse(text_)) {
    for (const Json& kernel : document_.at("kernels")) {
      std::string& name = names_.emplace_back(kernel.at("name"));
      const Json sizes = kernel.value("sizes", Json::object());
      for (const auto& size : sizes.items()) {
        name += " " + size.key() + "=" + size.value().dump();
      }
      const auto ops = amounts_in(kernel.at("ops"));
      const auto bytes = amounts_in(kernel.at("bytes"));
      calls_.push_back({name.c_str(),
                        {ops.data(), ops.size(), bytes.data(), bytes.size()},
                        kernel["bytes"].value("footprint", kUnknown),
                        placement_of(kernel)});
    }
    static_cast<RooflineAnalysis&>(*this) = {calls_.data(), calls_.size(),
                                             text_at(document_, "partial_reason"), text_.c_str()};
  }

  mutable std::atomic<int> owners = 1;

 private:
  static const char* text_at(const Json& json, const char* key) {
    return json.at(key).is_null() ? nullptr : json[key].get_ref<const std::string&>().c_str();
  }

  static RooflinePlacement placement_of(const Json& kernel) {
    const auto number = [&](const char* key) {
      return kernel.at(key).is_null() ? kUnknown : kernel[key].get<double>();
    };
    return {.seconds = number("seconds"),
            .min_seconds = number("min_seconds"),
            .efficiency = number("efficiency"),
            .bound = text_at(kernel, "bound"),
            .at_least = kernel.at("at_least"),
            .explained = kernel.at("explained") == true,
            .ops_per_second = number("ops_per_second"),
            .intensity = number("intensity"),
            .intensity_level = text_at(kernel, "intensity_level")};
  }

  std::span<const RooflineAmount> amounts_in(const Json& json) {
    std::vector<RooflineAmount>& list = amounts_.emplace_back();
    if (json.is_object()) {
      for (const auto& [key, amount] : json.get_ref<const Json::object_t&>()) {
        if (key != "footprint") {
          list.push_back({key.c_str(), amount});
        }
      }
    }
    return list;
  }

  std::string text_;
  Json document_;
  std::deque<std::string> names_;
  std::deque<std::vector<RooflineAmount>> amounts_;
  std::vector<RooflineCall> calls_;
};

}  // namespace

AnalysisOwner read_analysis(std::string json) {
  return AnalysisOwner(new Analysis(std::move(json)));
}

AnalysisOwner share(const RooflineAnalysis& analysis) {
  ++static_cast<const Analysis&>(analysis).owners;
  return AnalysisOwner(&analysis);
}

}  // namespace roofline::library

void roofline_release(const RooflineAnalysis* analysis) {
  const auto* whole = static_cast<const roofline::library::Analysis*>(analysis);
  if (whole != nullptr && --whole->owners == 0) {
    delete whole;
  }
}
