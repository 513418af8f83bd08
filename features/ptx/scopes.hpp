// The names that PTX declares, in nested scopes.
#pragma once

#include <map>

#include "features/ptx/module.hpp"

namespace roofline::ptx {

class Scopes {
 public:
  void open();
  void close();
  /// Back to the module's own scope.
  void close_function();
  [[nodiscard]] int current() const { return current_; }

  /// With a count, those whose names end in a number under it.
  void add_registers(const std::string& name, int bits, std::optional<std::int64_t> count);
  void add_variable(const std::string& name, int index);
  /// Of an instruction, or of a list of other labels.
  void add_label(const std::string& name, Operand target);

  /// A register is added to the list when it is first used. An unknown name stays a name.
  Operand resolve(const std::string& name, std::vector<Register>& registers);

  /// Once the whole function is read, since a label may follow its use.
  void resolve_labels(Instruction& instruction, int scope) const;

 private:
  struct Declared {
    int bits = 0;
    std::optional<std::int64_t> count;
  };
  struct Scope {
    int parent = -1;
    std::map<std::string, Declared> declared;
    std::map<std::string, Operand> known;
    std::map<std::string, Operand> labels;

    [[nodiscard]] const Declared* declaration_of(const std::string& name) const;
  };

  void resolve_label(Operand& operand, int scope, bool may_be_list) const;

  std::vector<Scope> scopes_ = std::vector<Scope>(1);
  int current_ = 0;
};

}  // namespace roofline::ptx
