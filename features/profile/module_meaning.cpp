// Turns counters into features. features/ir/manifest.cpp writes their meaning.
#include "features/profile/module_meaning.hpp"

#include <nlohmann/json.hpp>

#include "roofline/parse.hpp"

namespace roofline::profile {
namespace {

using nlohmann::json;

OpKind op_kind(const json& entry) {
  OpKind kind{.dtype = parse<DType>(entry.at("dtype").get<std::string>(), "dtype"),
              .op = parse<Op>(entry.at("op").get<std::string>(), "op"),
              .width_bits = entry.at("width_bits")};
  if (entry.contains("accumulator")) {
    kind.accumulator = parse<DType>(entry.at("accumulator").get<std::string>(), "dtype");
  }
  return kind;
}

}  // namespace

ModuleMeanings::Module ModuleMeanings::parse_module(abi::Offset record) {
  const abi::ModuleRecord& head = mapping_->view<abi::ModuleRecord>(record).front();
  const auto text = mapping_->view<char>(record + sizeof head, head.manifest_bytes);
  const json manifest = json::parse(text.begin(), text.end());
  Module module;
  for (const json& entry : manifest.at("kernels")) {
    Place& place = module.kernels.emplace_back();
    std::tie(place.id, place.name, place.file, place.line, place.is_loop, place.gate) =
        entry.get<std::tuple<KernelId, std::string, std::string, int, bool, std::uint32_t>>();
    kernel_ids_.insert(place.id);
  }
  for (const json& entry : manifest.value("hints", json::array())) {
    Place& place = module.kernels.at(entry.at(0));
    entry.at(1).get_to(place.remarks);
    place.interchange_helps =
        entry.at(2).is_null() ? std::nullopt : std::optional<bool>(entry[2] == true);
  }
  for (const json& entry : manifest.at("items")) {
    Item& item = module.items.emplace_back();
    item.kind = entry.at("kind");
    item.operation = entry.contains("op") ? op_kind(entry) : OpKind{};
    item.name = entry.value("name", "");
    item.symbol = entry.value("symbol", "");
    item.callee_bits = entry.value("callee", 0U);
  }
  manifest.at("counters").get_to(module.counters);
  for (const json& symbol : manifest.at("definitions")) {
    counted_symbols_.insert(symbol.get<std::string>());
  }
  return module;
}

const ModuleMeanings::Module& ModuleMeanings::module_at(abi::Offset record) {
  if (const auto known = modules_.find(record); known != modules_.end()) {
    return known->second;
  }
  try {
    return modules_[record] = parse_module(record);
  } catch (const json::exception& error) {
    throw Error(
        fmt::format("the program overwrote the description of its counters ({})", error.what()));
  }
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
  const Module& module = module_at(record);
  const std::vector<std::uint64_t>& numbers = module.counters.at(number);
  const Place& place = module.kernels.at(numbers.at(0));
  Counter counter{place.id, place.gate, 0};
  for (std::size_t at = 2; at < numbers.size(); at += 2) {
    counter.size += static_cast<double>(numbers[at]);
  }
  return counter;
}

void ModuleMeanings::add(KernelId id, Kernel& kernel, const Item& item, double amount) {
  Workload& work = kernel.work;
  if (item.kind == "operation") {
    work.operations[item.operation] += amount;
  } else if (item.kind == "chained") {
    work.chained_steps[item.operation] += amount;
  } else if (item.kind == "read") {
    work.bytes[Level::l1].read += amount;
  } else if (item.kind == "written") {
    work.bytes[Level::l1].written += amount;
  } else if (item.kind == "entry") {
    kernel.calls = kernel.calls.value_or(0) + amount;
  } else if (item.kind == "uncounted") {
    work.uncounted_instructions[item.name] += amount;
  } else if (!counted_symbols_.contains(item.symbol)) {
    (item.kind == "math" ? work.math_calls : work.uncounted_calls)[item.name] += amount;
    callees_[id | item.callee_bits] = item.name;
  }
}

Kernels ModuleMeanings::kernels_of(const Counts& counts) {
  // A call is uncounted only if no module at all defines its symbol.
  for (const auto& [record, values] : counts) {
    module_at(record);
  }
  Kernels kernels;
  for (const auto& [record, values] : counts) {
    const Module& module = module_at(record);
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
        add(id, kernels[id], module.items.at(counter[at]),
            static_cast<double>(values[i]) * static_cast<double>(counter[at + 1]));
      }
    }
  }
  return kernels;
}

std::string ModuleMeanings::callee_of(std::uint64_t marker) const {
  const auto found = callees_.find(marker & (abi::kIdMask | abi::kCalleeMask));
  return found != callees_.end() ? found->second : "";
}

}  // namespace roofline::profile
