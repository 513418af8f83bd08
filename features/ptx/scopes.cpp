// The names that PTX declares, in nested scopes.
#include "features/ptx/scopes.hpp"

#include <algorithm>
#include <charconv>

namespace roofline::ptx {

void Scopes::open() {
  scopes_.push_back({.parent = current_});
  current_ = static_cast<int>(scopes_.size()) - 1;
}

void Scopes::close() {
  current_ = scopes_[current_].parent;
}

void Scopes::close_function() {
  scopes_.resize(1);
  current_ = 0;
}

void Scopes::add_registers(const std::string& name, int bits, std::optional<std::int64_t> count) {
  scopes_[current_].declared[count ? name + "<>" : name] = {bits, count};
}

void Scopes::add_variable(const std::string& name, int index) {
  scopes_[current_].known[name] = {.kind = Operand::Kind::variable, .index = index, .name = name};
}

void Scopes::add_label(const std::string& name, Operand target) {
  scopes_[current_].labels[name] = std::move(target);
}

const Scopes::Declared* Scopes::Scope::declaration_of(const std::string& name) const {
  if (const auto found = declared.find(name); found != declared.end()) {
    return &found->second;
  }
  constexpr std::size_t kMostDigits = 18;
  for (std::size_t stem = std::max(name.find_last_not_of("0123456789") + 1,
                                   name.size() - std::min(name.size(), kMostDigits));
       stem < name.size(); ++stem) {
    std::int64_t number = 0;
    std::from_chars(&name[stem], name.data() + name.size(), number);
    if (const auto found = declared.find(name.substr(0, stem) + "<>");
        found != declared.end() && number < found->second.count) {
      return &found->second;
    }
  }
  return nullptr;
}

Operand Scopes::resolve(const std::string& name, std::vector<Register>& registers) {
  for (int index = current_; index >= 0; index = scopes_[index].parent) {
    Scope& scope = scopes_[index];
    if (const auto found = scope.known.find(name); found != scope.known.end()) {
      return found->second;
    }
    // Registers of the module's own scope are not supported by any ABI.
    if (const Declared* declared = index > 0 ? scope.declaration_of(name) : nullptr) {
      registers.push_back({name, declared->bits});
      return scope.known[name] = {.kind = Operand::Kind::reg,
                                  .index = static_cast<int>(registers.size()) - 1,
                                  .name = name};
    }
  }
  return {.kind = Operand::Kind::name, .name = name};
}

void Scopes::resolve_label(Operand& operand, int scope, bool may_be_list) const {
  for (; scope >= 0 && operand.kind == Operand::Kind::name; scope = scopes_[scope].parent) {
    if (const auto found = scopes_[scope].labels.find(operand.name);
        found != scopes_[scope].labels.end() && (may_be_list || found->second.parts.empty())) {
      operand = found->second;
    }
  }
}

void Scopes::resolve_labels(Instruction& instruction, int scope) const {
  if (instruction.is("bra brx") && !instruction.operands.empty()) {
    resolve_label(instruction.operands.back(), scope, /*may_be_list=*/true);
    for (Operand& target : instruction.operands.back().parts) {
      resolve_label(target, scope, /*may_be_list=*/false);
    }
  }
}

}  // namespace roofline::ptx
