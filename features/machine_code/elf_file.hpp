// What a program's or library's file says about its code: bounds of functions, names and lines.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "features/machine_code/flow_graph.hpp"
#include "roofline/text/symbols.hpp"

struct Elf;
struct Dwfl;
struct Dwfl_Module;

namespace roofline::machine_code {

struct SourcePlace {
  std::string function;  ///< The innermost, if it was inlined.
  std::string file;
  int line = 0;
  int inline_depth = 0;
  bool is_in_parallel_region = false;  ///< In a function that gcc made of an OpenMP construct.
};

/// A place in a function, which may be the call of an inlined one.
struct InlinedPlace {
  std::string function;       ///< From its symbol.
  std::string declared_name;  ///< As the source spells it, if DWARF has that.
  std::string file;
  int line = 0;  ///< 0 for code that the compiler made up.
};

/// How to find a frame's caller.
struct FrameRule {
  struct Place {
    enum class Base : std::uint8_t { none, frame, rsp, rbp };

    Base base = Base::none;
    std::int64_t offset = 0;
    bool is_loaded = false;  ///< The value is the one at that address.
  };

  Place frame;           ///< The caller's RSP.
  Place return_address;  ///< With no base in the outermost frame.
  Place rbp;             ///< With no base where RBP is still the caller's.
};

/// Addresses are those that it was linked for. A file that cannot be read says nothing.
class ElfFile {
 public:
  explicit ElfFile(const std::string& path);
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  /// What to add to them, where the file's executable part is mapped at `start` from `offset` on.
  [[nodiscard]] std::optional<Address> bias(Address start, std::uint64_t offset) const;

  [[nodiscard]] bool has_section(std::string_view name) const;
  [[nodiscard]] bool defines(std::string_view start_of_symbol);

  /// As the file has it. Empty if there is no such section.
  [[nodiscard]] std::span<const std::uint8_t> content_of(std::string_view section) const;
  /// Whether that is among its constants.
  [[nodiscard]] bool has_text(std::string_view text) const;
  /// From the first section of code to the last; likewise for the variables that have a value.
  [[nodiscard]] Range code_range() const;
  [[nodiscard]] Range data_range() const;
  /// Of its first segment, where its header is.
  [[nodiscard]] Address first_address() const;
  [[nodiscard]] bool starts_section(Address address) const;

  [[nodiscard]] bool imports(std::string_view symbol);
  /// The symbol of another file whose address the loader puts there. Empty if there is none.
  std::string_view import_at(Address slot);

  /// Those of its unwinding tables, sorted.
  [[nodiscard]] const std::vector<Range>& functions() const { return frames_; }
  [[nodiscard]] bool starts_function(Address address) const;

  /// From its unwinding tables.
  [[nodiscard]] std::optional<Range> frame_at(Address address) const;
  /// From those, or else its symbols.
  std::optional<Range> function_at(Address address);

  /// Demangled, and without parameters. Empty if no symbol covers the address.
  std::string name_at(Address address);

  /// Nothing where its unwinding tables have no rule, or one that needs more than RSP and RBP.
  const std::optional<FrameRule>& frame_rule_at(Address address);

  /// Whether that is where the process starts.
  [[nodiscard]] bool is_entry(Address address) const;

  /// Nothing without DWARF, which may be in a separate debug file, or for assembly.
  std::optional<SourcePlace> source_of(Address address);
  /// From the function that holds the address to the innermost that was inlined there. Empty
  /// without DWARF.
  std::vector<InlinedPlace> inlined_places(Address address);

  /// As a `Reader`, of the segments that a process would load.
  [[nodiscard]] std::vector<std::uint8_t> read(Address start, std::size_t bytes) const;

 private:
  struct Symbol {
    Range range;
    std::string_view name;
    int rank;  ///< The lowest is the one that people know.
  };

  std::vector<InlinedPlace> places_at(Address address, bool finds_nested_functions);
  void read_frames();
  [[nodiscard]] Range range_of_sections(std::uint64_t flag) const;
  const std::map<Address, std::string_view>& imports_by_slot();
  std::vector<Symbol>& symbols();
  const Symbol* symbol_at(Address address);

  Dwfl* session_;
  Dwfl_Module* module_ = nullptr;
  Elf* elf_ = nullptr;
  std::vector<Range> frames_;
  std::optional<std::vector<Symbol>> symbols_;
  std::optional<std::map<Address, std::string_view>> imports_;
  std::map<Address, std::optional<FrameRule>> frame_rules_;
  /// By a function's start: the offset of its entry in DWARF, or 0.
  std::map<Address, std::uint64_t> function_entries_;
  bool is_sorted_ = false;
};

}  // namespace roofline::machine_code
