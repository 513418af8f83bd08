// Turns counters into features. features/ir/manifest.cpp writes their meaning.
#include "features/profile/module_meaning.hpp"

#include <cstring>

#include "roofline/formats/json_text.hpp"
#include "roofline/text/parse.hpp"

namespace roofline::profile {
namespace {

[[noreturn]] void fail(std::string_view cause) {
  throw Error(fmt::format("the program overwrote the description of its counters ({})", cause));
}

/// The library would cast any other number, however large.
std::uint64_t whole(const Json& value) {
  return value.is_number_integer() ? value.get<std::uint64_t>()
                                   : throw Error("a number is not whole");
}

OpKind op_kind(const Json& entry) {
  OpKind kind{.dtype = parse<DType>(entry.at("dtype").get<std::string>(), "dtype"),
              .op = parse<Op>(entry.at("op").get<std::string>(), "op"),
              .width_bits = static_cast<int>(whole(entry.at("width_bits")))};
  if (entry.contains("accumulator")) {
    kind.accumulator = parse<DType>(entry.at("accumulator").get<std::string>(), "dtype");
  }
  return kind;
}

bool is_of_trips(CountedItem::Kind kind) {
  return kind == CountedItem::Kind::pass || kind == CountedItem::Kind::exit;
}

/// A kernel's number, and then pairs of an item's number and its amount.
std::vector<std::uint64_t> read_counter(const Json& entry, std::size_t kernels, std::size_t items) {
  std::vector<std::uint64_t> numbers;
  for (const Json& number : entry) {
    numbers.push_back(whole(number));
    if (numbers.size() % 2 == 0 && numbers.back() >= items) {
      throw Error("a counter names no item");
    }
  }
  if (numbers.empty() || numbers.front() >= kernels) {
    throw Error("a counter names no kernel");
  }
  return numbers;
}

}  // namespace

ModuleMeanings::Module ModuleMeanings::parse_module(std::string_view text) {
  const Json manifest = parse_json(text);
  Module module;
  for (const Json& entry : manifest.at("kernels")) {
    Place& place = module.kernels.emplace_back();
    place.id = whole(entry.at(0)) & abi::kIdMask;
    entry.at(1).get_to(place.name);
    entry.at(2).get_to(place.file);
    place.line = static_cast<int>(whole(entry.at(3)));
    entry.at(4).get_to(place.is_loop);
    place.gate = whole(entry.at(5));
    kernel_ids_.insert(place.id);
  }
  for (const Json& entry : manifest.value("hints", Json::array())) {
    if (whole(entry.at(0)) >= module.kernels.size()) {
      throw Error("a hint names no kernel");
    }
    Place& place = module.kernels[whole(entry[0])];
    entry.at(1).get_to(place.remarks);
    place.interchange_helps =
        entry.at(2).is_null() ? std::nullopt : std::optional<bool>(entry[2] == true);
  }
  for (const Json& entry : manifest.at("items")) {
    Item& item = module.items.emplace_back();
    item.kind = parse<Item::Kind>(entry.at("kind").get<std::string>(), "item");
    item.operation = entry.contains("op") ? op_kind(entry) : OpKind{};
    item.name = entry.value("name", "");
    item.symbol = entry.value("symbol", "");
    item.callee_bits = entry.contains("callee") ? whole(entry["callee"]) & abi::kCalleeMask : 0;
  }
  for (const Json& entry : manifest.at("counters")) {
    const std::vector<std::uint64_t>& numbers = module.counters.emplace_back(
        read_counter(entry, module.kernels.size(), module.items.size()));
    if (numbers.size() > 1 && module.items[numbers[1]].kind != Item::Kind::entry &&
        !is_of_trips(module.items[numbers[1]].kind)) {
      working_.insert(module.kernels[numbers[0]].id);
    }
  }
  for (const Json& symbol : manifest.at("definitions")) {
    counted_symbols_.insert(symbol.get<std::string>());
  }
  return module;
}

const ModuleMeanings::Module& ModuleMeanings::module_at(abi::Offset record,
                                                        std::size_t least_counters) {
  auto found = modules_.find(record);
  if (found == modules_.end()) {
    const abi::ModuleRecord& head = mapping_->view<abi::ModuleRecord>(record).front();
    const auto text = mapping_->view<char>(record + sizeof head, head.manifest_bytes);
    try {
      // It holds no zero byte, and the pages after one may never have been touched.
      found =
          modules_.emplace(record, parse_module({text.data(), strnlen(text.data(), text.size())}))
              .first;
    } catch (const Json::exception& error) {
      fail(error.what());
    } catch (const Error& error) {
      fail(error.what());
    }
  }
  if (found->second.counters.size() < least_counters) {
    fail("it has too few");
  }
  return found->second;
}

const std::set<KernelId>& ModuleMeanings::kernel_ids() {
  std::set<abi::Offset> seen;
  for (abi::Offset record = mapping_->header().first_record;
       record != 0 && seen.insert(record).second;
       record = mapping_->view<abi::ModuleRecord>(record).front().next) {
    module_at(record);
  }
  return kernel_ids_;
}

ModuleMeanings::Counter ModuleMeanings::counter(abi::Offset record, std::size_t number) {
  const Module& module = module_at(record, number + 1);
  const std::vector<std::uint64_t>& numbers = module.counters.at(number);
  const Place& place = module.kernels.at(numbers.at(0));
  Counter counter{place.id, place.gate, 0, 0};
  for (std::size_t at = 2; at < numbers.size(); at += 2) {
    const auto amount = static_cast<double>(numbers[at]);
    const Item::Kind kind = module.items[numbers[at - 1]].kind;
    counter.size += is_of_trips(kind) ? 0 : amount;
    counter.bytes +=
        kind == Item::Kind::bytes_read || kind == Item::Kind::bytes_written ? amount : 0;
  }
  return counter;
}

void ModuleMeanings::add(KernelId id, Kernel& kernel, const Item& item, double amount) {
  if (item.kind == Item::Kind::entry) {
    kernel.calls = kernel.calls.value_or(0) + amount;
  } else if (!counted_symbols_.contains(item.symbol)) {
    roofline::add(kernel.work, item, amount);
    if (item.kind == Item::Kind::call || item.kind == Item::Kind::math_call) {
      callees_[id | item.callee_bits] = item.name;
    }
  }
}

Kernels ModuleMeanings::kernels_of(const Counts& counts) {
  // A call is uncounted only if no module at all defines its symbol.
  for (const auto& [record, values] : counts) {
    module_at(record);
  }
  Kernels kernels;
  // The passes and the exits of each innermost loop.
  std::map<std::tuple<KernelId, abi::Offset, std::string>, std::pair<double, double>> loops;
  for (const auto& [record, values] : counts) {
    const Module& module = module_at(record, values.size());
    for (const Place& place : module.kernels) {
      Kernel& kernel = kernels[place.id];
      kernel.name = place.name;
      kernel.file = place.file;
      kernel.line = place.line;
      kernel.is_loop = place.is_loop;
      kernel.remarks = std::max(kernel.remarks, place.remarks);
      kernel.interchange_helps = std::max(kernel.interchange_helps, place.interchange_helps);
      kernel.work.bytes.try_emplace(Level::l1);
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::vector<std::uint64_t>& counter = module.counters.at(i);
      const KernelId id = module.kernels.at(counter.at(0)).id;
      for (std::size_t at = 1; values[i] != 0 && at + 1 < counter.size(); at += 2) {
        const Item& item = module.items.at(counter[at]);
        const double amount = static_cast<double>(values[i]) * static_cast<double>(counter[at + 1]);
        add(id, kernels[id], item, amount);
        if (is_of_trips(item.kind)) {
          auto& [passes, exits] = loops[{id, record, item.name}];
          (item.kind == Item::Kind::pass ? passes : exits) += amount;
        }
      }
    }
  }
  std::map<KernelId, double> most_passes;
  for (const auto& [loop, totals] : loops) {
    const KernelId id = std::get<0>(loop);
    if (const auto [passes, exits] = totals; exits > 0 && passes > most_passes[id]) {
      most_passes[id] = passes;
      kernels[id].trips = passes / exits;
    }
  }
  return kernels;
}

std::string ModuleMeanings::callee_of(std::uint64_t marker) const {
  const auto found = callees_.find(marker & (abi::kIdMask | abi::kCalleeMask));
  return found != callees_.end() ? found->second : "";
}

}  // namespace roofline::profile
