// What a program's or library's file says about its code.
#include "features/machine_code/elf_file.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <utility>

namespace roofline::machine_code {
namespace {

/// By its build ID, or by the name in its `.gnu_debuglink`. libdwfl's own search would go on to ask
/// the servers of DEBUGINFOD_URLS, and the program waits meanwhile.
int find_debug_file(Dwfl_Module* module, void** data, const char* name, Dwarf_Addr base,
                    const char* path, const char* link, GElf_Word checksum, char** found) {
  const int by_id =
      dwfl_build_id_find_debuginfo(module, data, name, base, path, link, checksum, found);
  const unsigned char* own_id = nullptr;
  GElf_Addr place = 0;
  const int id_bytes = dwfl_module_build_id(module, &own_id, &place);
  if (by_id >= 0 || link == nullptr) {
    return by_id;
  }
  const std::filesystem::path folder = std::filesystem::path(name).parent_path();
  for (const std::filesystem::path& candidate : {folder / link, folder / ".debug" / link}) {
    const int file = open(candidate.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file, ELF_C_READ_MMAP, nullptr),
                                                  elf_end);
    // One that is left from an earlier build would give wrong lines.
    const void* id = nullptr;
    std::size_t size = 0;
    const auto* bytes = reinterpret_cast<const Bytef*>(elf_rawfile(elf.get(), &size));
    if (id_bytes > 0 ? dwelf_elf_gnu_build_id(elf.get(), &id) == id_bytes &&
                           std::memcmp(id, own_id, id_bytes) == 0
                     : bytes != nullptr && crc32_z(0, bytes, size) == checksum) {
      return file;
    }
    close(file);
  }
  return -1;
}

constexpr Dwfl_Callbacks kCallbacks = {.find_debuginfo = find_debug_file};

Elf_Scn* find_section(Elf* elf, std::string_view name, GElf_Shdr& header) {
  std::size_t names = 0;
  if (elf == nullptr || elf_getshdrstrndx(elf, &names) != 0) {
    return nullptr;
  }
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr;
       section = elf_nextscn(elf, section)) {
    const char* own =
        gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : nullptr;
    if (own != nullptr && own == name) {
      return section;
    }
  }
  return nullptr;
}

std::vector<GElf_Shdr> section_headers(Elf* elf) {
  std::vector<GElf_Shdr> headers;
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr;
       section = elf_nextscn(elf, section)) {
    gelf_getshdr(section, &headers.emplace_back());
  }
  return headers;
}

const char* text_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

/// Clang writes no index of the units' addresses.
std::optional<Dwarf_Die> unit_with(Dwarf* dwarf, Address address) {
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    if (dwarf_haspc(&die, address) == 1) {
      return die;
    }
  }
  return std::nullopt;
}

std::string path_in(Dwarf_Die& unit, const char* file) {
  const char* folder = text_of(unit, DW_AT_comp_dir);
  return file != nullptr
             ? (std::filesystem::path(folder != nullptr ? folder : "") / file).lexically_normal()
             : "";
}

Dwarf_Word number_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &number);
  return number;
}

/// gcc puts the entry of a parallel region or a lambda inside that of the function which has its
/// text, and not its code. Returns the entry's offset, or 0.
Dwarf_Off find_function_entry(Dwarf_Die& scope, Address address) {
  Dwarf_Die die;
  for (int end = dwarf_child(&scope, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
    const int tag = dwarf_tag(&die);
    if (tag == DW_TAG_subprogram && dwarf_haspc(&die, address) == 1) {
      return dwarf_dieoffset(&die);
    }
    if (const Dwarf_Off found = find_function_entry(die, address)) {
      return found;
    }
  }
  return 0;
}

/// Goes down through the functions and their inlined calls that hold the address.
bool find_calls(Dwarf_Die& unit, Dwarf_Die& scope, Address address,
                std::vector<InlinedPlace>& places) {
  Dwarf_Die die;
  for (int end = dwarf_child(&scope, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
    const int tag = dwarf_tag(&die);
    if (dwarf_haspc(&die, address) != 1) {
      if ((tag == DW_TAG_namespace || tag == DW_TAG_module) &&
          find_calls(unit, die, address, places)) {
        return true;
      }
      continue;
    }
    const char* name = text_of(die, DW_AT_name);
    if (tag == DW_TAG_inlined_subroutine) {
      Dwarf_Files* files = nullptr;
      dwarf_getsrcfiles(&unit, &files, nullptr);
      places.back().file =
          path_in(unit, dwarf_filesrc(files, number_of(die, DW_AT_call_file), nullptr, nullptr));
      places.back().line = static_cast<int>(number_of(die, DW_AT_call_line));
      const char* symbol = text_of(die, DW_AT_linkage_name);
      symbol = symbol != nullptr ? symbol : name;
      places.push_back({symbol != nullptr ? function_name(symbol) : places.back().function,
                        name != nullptr ? name : ""});
    }
    find_calls(unit, die, address, places);
    return true;
  }
  return false;
}

// DWARF's numbers of x86-64 registers.
constexpr int kDwarfRbp = 6;
constexpr int kDwarfRsp = 7;
constexpr int kDwarfReturnAddress = 16;

/// Compilers write a register or the frame, an offset, and at most one load.
std::optional<FrameRule::Place> place_of(std::span<const Dwarf_Op> steps, bool is_address) {
  using Base = FrameRule::Place::Base;
  FrameRule::Place place{.is_loaded = is_address};
  for (const Dwarf_Op& step : steps) {
    const bool is_numbered = step.atom == DW_OP_bregx;
    const Dwarf_Word number = is_numbered ? step.number : step.atom - DW_OP_breg0;
    if (step.atom == DW_OP_call_frame_cfa) {
      place.base = Base::frame;
    } else if (number == kDwarfRbp || number == kDwarfRsp) {
      place.base = number == kDwarfRbp ? Base::rbp : Base::rsp;
      place.offset = static_cast<std::int64_t>(is_numbered ? step.number2 : step.number);
    } else if (step.atom == DW_OP_plus_uconst && place.is_loaded == is_address) {
      place.offset += static_cast<std::int64_t>(step.number);
    } else if (step.atom != DW_OP_deref || std::exchange(place.is_loaded, true)) {
      return std::nullopt;
    }
  }
  return place;
}

std::optional<FrameRule> rule_of(Dwarf_Frame* frame) {
  Dwarf_Op* steps = nullptr;
  std::size_t count = 0;
  const auto saved = [&](int number) {
    std::array<Dwarf_Op, 3> room{};
    return dwarf_frame_register(frame, number, room.data(), &steps, &count) == 0
               ? place_of({steps, count}, /*is_address=*/true)
               : std::nullopt;
  };
  const auto own = dwarf_frame_cfa(frame, &steps, &count) == 0
                       ? place_of({steps, count}, /*is_address=*/false)
                       : std::nullopt;
  const auto return_address = saved(kDwarfReturnAddress);
  if (!own || !return_address) {
    return std::nullopt;
  }
  return FrameRule{*own, *return_address, saved(kDwarfRbp).value_or(FrameRule::Place{})};
}

}  // namespace

ElfFile::ElfFile(const std::string& path) : session_(dwfl_begin(&kCallbacks)) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  // With no offset, so that its addresses are those that it was linked for.
  module_ =
      file >= 0 ? dwfl_report_elf(session_, path.c_str(), path.c_str(), file, 0, true) : nullptr;
  dwfl_report_end(session_, nullptr, nullptr);
  if (module_ == nullptr) {
    close(file);
  }
  Dwarf_Addr bias = 0;
  elf_ = dwfl_module_getelf(module_, &bias);
  read_frames();
}

ElfFile::~ElfFile() {
  dwfl_end(session_);
}

std::optional<Address> ElfFile::bias(Address start, std::uint64_t offset) const {
  constexpr std::uint64_t kPageBytes = 4096;
  GElf_Phdr part;
  for (int i = 0; elf_ != nullptr && gelf_getphdr(elf_, i, &part) != nullptr; ++i) {
    if (part.p_type == PT_LOAD && (part.p_flags & PF_X) != 0 &&
        offset >= part.p_offset / kPageBytes * kPageBytes &&
        offset < part.p_offset + part.p_filesz) {
      return start - offset + part.p_offset - part.p_vaddr;
    }
  }
  return std::nullopt;
}

bool ElfFile::has_section(std::string_view name) const {
  GElf_Shdr header;
  return find_section(elf_, name, header) != nullptr;
}

std::span<const std::uint8_t> ElfFile::content_of(std::string_view section) const {
  GElf_Shdr header;
  const Elf_Data* data = elf_rawdata(find_section(elf_, section, header), nullptr);
  if (data == nullptr || data->d_buf == nullptr) {
    return {};
  }
  return {static_cast<const std::uint8_t*>(data->d_buf), data->d_size};
}

bool ElfFile::has_text(std::string_view text) const {
  const std::span<const std::uint8_t> constants = content_of(".rodata");
  return !constants.empty() &&
         memmem(constants.data(), constants.size(), text.data(), text.size()) != nullptr;
}

Range ElfFile::range_of_sections(std::uint64_t flag) const {
  Range range;
  for (const GElf_Shdr& header : section_headers(elf_)) {
    if ((header.sh_flags & flag) != 0 && header.sh_type == SHT_PROGBITS) {
      range = {range.end == 0 ? header.sh_addr : std::min(range.start, header.sh_addr),
               std::max(range.end, header.sh_addr + header.sh_size)};
    }
  }
  return range;
}

Range ElfFile::code_range() const {
  return range_of_sections(SHF_EXECINSTR);
}

Range ElfFile::data_range() const {
  return range_of_sections(SHF_WRITE);
}

Address ElfFile::first_address() const {
  GElf_Phdr part;
  for (int i = 0; elf_ != nullptr && gelf_getphdr(elf_, i, &part) != nullptr; ++i) {
    if (part.p_type == PT_LOAD) {
      return part.p_vaddr;
    }
  }
  return 0;
}

bool ElfFile::is_entry(Address address) const {
  GElf_Ehdr header;
  return gelf_getehdr(elf_, &header) != nullptr && header.e_entry == address;
}

bool ElfFile::starts_section(Address address) const {
  return std::ranges::count(section_headers(elf_), address, &GElf_Shdr::sh_addr) > 0;
}

bool ElfFile::starts_function(Address address) const {
  return std::ranges::binary_search(frames_, address, {}, &Range::start);
}

const std::map<Address, std::string_view>& ElfFile::imports_by_slot() {
  if (imports_) {
    return *imports_;
  }
  imports_.emplace();
  GElf_Shdr symbols_header;
  Elf_Data* symbols = elf_getdata(find_section(elf_, ".dynsym", symbols_header), nullptr);
  for (const char* table : {".rela.plt", ".rela.dyn"}) {
    GElf_Shdr header;
    Elf_Data* data = elf_getdata(find_section(elf_, table, header), nullptr);
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (int i = 0; symbols != nullptr && gelf_getrela(data, i, &relocation) != nullptr; ++i) {
      const auto number = static_cast<int>(GELF_R_SYM(relocation.r_info));
      if (number != 0 && gelf_getsym(symbols, number, &symbol) != nullptr &&
          symbol.st_shndx == SHN_UNDEF) {
        const char* name = elf_strptr(elf_, symbols_header.sh_link, symbol.st_name);
        (*imports_)[relocation.r_offset] = name != nullptr ? name : "";
      }
    }
  }
  return *imports_;
}

bool ElfFile::imports(std::string_view symbol) {
  return std::ranges::any_of(imports_by_slot(),
                             [&](const auto& entry) { return entry.second == symbol; });
}

std::string_view ElfFile::import_at(Address slot) {
  const auto found = imports_by_slot().find(slot);
  return found != imports_by_slot().end() ? found->second : "";
}

void ElfFile::read_frames() {
  constexpr std::uint8_t kUsualEncoding = DW_EH_PE_pcrel | DW_EH_PE_sdata4;
  GElf_Shdr header;
  Elf_Scn* section = find_section(elf_, ".eh_frame", header);
  Elf_Data* data = section != nullptr ? elf_rawdata(section, nullptr) : nullptr;
  if (data == nullptr || data->d_buf == nullptr) {
    return;
  }
  const auto* ident = reinterpret_cast<const unsigned char*>(elf_getident(elf_, nullptr));
  std::map<Dwarf_Off, bool> is_usual;
  Dwarf_CFI_Entry entry;
  for (Dwarf_Off at = 0, next = 0; dwarf_next_cfi(ident, data, true, at, &next, &entry) == 0;
       at = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      // The encoding of addresses is the last item of the augmentation.
      const std::size_t size = entry.cie.augmentation_data_size;
      is_usual[at] = size > 0 && entry.cie.augmentation_data[size - 1] == kUsualEncoding;
    } else if (is_usual[entry.fde.CIE_pointer] && entry.fde.end - entry.fde.start >= 8) {
      std::array<std::int32_t, 2> fields{};
      std::memcpy(fields.data(), entry.fde.start, sizeof fields);
      const Address start =
          header.sh_addr + (entry.fde.start - static_cast<std::uint8_t*>(data->d_buf)) + fields[0];
      frames_.push_back({start, start + static_cast<std::uint32_t>(fields[1])});
    }
  }
  std::ranges::sort(frames_);
}

// libdwfl's own lookup would go through all symbols for each address.
std::vector<ElfFile::Symbol>& ElfFile::symbols() {
  if (symbols_) {
    return *symbols_;
  }
  symbols_.emplace();
  for (int i = 0, count = dwfl_module_getsymtab(module_); i < count; ++i) {
    GElf_Sym symbol;
    GElf_Addr start = 0;
    const char* text =
        dwfl_module_getsym_info(module_, i, &symbol, &start, nullptr, nullptr, nullptr);
    if (text != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
        symbol.st_shndx != SHN_UNDEF && symbol.st_size > 0) {
      const std::string_view name = text;
      const auto rank = static_cast<int>((100 * name.find_first_not_of('_')) + name.size());
      symbols_->push_back({{start, start + symbol.st_size}, name, rank});
    }
  }
  return *symbols_;
}

bool ElfFile::defines(std::string_view start_of_symbol) {
  return std::ranges::any_of(
      symbols(), [&](const Symbol& symbol) { return symbol.name.starts_with(start_of_symbol); });
}

const ElfFile::Symbol* ElfFile::symbol_at(Address address) {
  if (!std::exchange(is_sorted_, true)) {
    std::ranges::sort(symbols(), {}, [](const Symbol& symbol) {
      return std::pair(symbol.range.start, -symbol.rank);
    });
  }
  const auto after = std::ranges::upper_bound(
      symbols(), address, {}, [](const Symbol& symbol) { return symbol.range.start; });
  return after != symbols().begin() && std::prev(after)->range.contains(address)
             ? &*std::prev(after)
             : nullptr;
}

std::optional<Range> ElfFile::frame_at(Address address) const {
  const auto after = std::ranges::upper_bound(frames_, address, {}, &Range::start);
  return after != frames_.begin() && std::prev(after)->contains(address)
             ? std::optional(*std::prev(after))
             : std::nullopt;
}

std::optional<Range> ElfFile::function_at(Address address) {
  if (const std::optional<Range> frame = frame_at(address)) {
    return frame;
  }
  const Symbol* symbol = symbol_at(address);
  return symbol != nullptr ? std::optional(symbol->range) : std::nullopt;
}

std::string ElfFile::name_at(Address address) {
  const Symbol* symbol = symbol_at(address);
  return symbol != nullptr ? function_name(symbol->name) : "";
}

const std::optional<FrameRule>& ElfFile::frame_rule_at(Address address) {
  const auto [entry, is_new] = frame_rules_.try_emplace(address);
  Dwarf_Addr bias = 0;
  Dwarf_Frame* frame = nullptr;
  if (is_new && dwarf_cfi_addrframe(dwfl_module_eh_cfi(module_, &bias), address, &frame) == 0) {
    entry->second = rule_of(std::unique_ptr<Dwarf_Frame, void (*)(void*)>(frame, std::free).get());
  }
  return entry->second;
}

std::vector<InlinedPlace> ElfFile::inlined_places(Address address) {
  return places_at(address, /*finds_nested_functions=*/true);
}

// That search may read a whole unit, which is too slow while the program waits for a copy.
std::vector<InlinedPlace> ElfFile::places_at(Address address, bool finds_nested_functions) {
  Dwarf_Addr bias = 0;
  Dwarf* dwarf = dwfl_module_getdwarf(module_, &bias);
  std::optional<Dwarf_Die> unit = dwarf != nullptr ? unit_with(dwarf, address) : std::nullopt;
  if (!unit || dwarf_srclang(&*unit) == DW_LANG_Mips_Assembler) {
    return {};
  }
  Dwarf_Line* line = dwarf_getsrc_die(&*unit, address);
  const char* file = dwarf_linesrc(line, nullptr, nullptr);
  if (file == nullptr) {
    return {};
  }
  std::vector<InlinedPlace> places = {{.function = name_at(address)}};
  Dwarf_Die scope = *unit;
  if (finds_nested_functions) {
    const auto [entry, is_new] =
        function_entries_.try_emplace(function_at(address).value_or(Range{address}).start);
    entry->second = is_new ? find_function_entry(*unit, address) : entry->second;
    if (entry->second != 0 && dwarf_offdie(dwarf, entry->second, &scope) != nullptr) {
      const char* name = text_of(scope, DW_AT_name);
      places.back().declared_name = name != nullptr ? name : "";
    }
  }
  find_calls(*unit, scope, address, places);
  places.back().file = path_in(*unit, file);
  dwarf_lineno(line, &places.back().line);
  return places;
}

std::optional<SourcePlace> ElfFile::source_of(Address address) {
  const std::vector<InlinedPlace> places = places_at(address, /*finds_nested_functions=*/false);
  if (places.empty() || places.back().line == 0) {
    return std::nullopt;
  }
  const Symbol* symbol = symbol_at(address);
  return SourcePlace{places.back().function, places.back().file, places.back().line,
                     static_cast<int>(places.size()) - 1,
                     symbol != nullptr && symbol->name.find("._omp_fn") != std::string_view::npos};
}

std::vector<std::uint8_t> ElfFile::read(Address start, std::size_t bytes) const {
  std::size_t size = 0;
  const auto* content = reinterpret_cast<const std::uint8_t*>(elf_rawfile(elf_, &size));
  GElf_Phdr part;
  for (int i = 0; content != nullptr && gelf_getphdr(elf_, i, &part) != nullptr; ++i) {
    const Address skipped = start - part.p_vaddr;
    if (part.p_type == PT_LOAD && part.p_offset <= size && part.p_filesz <= size - part.p_offset &&
        skipped < part.p_filesz) {
      const std::uint8_t* first = content + part.p_offset + skipped;
      return {first, first + std::min<std::size_t>(bytes, part.p_filesz - skipped)};
    }
  }
  return {};
}

}  // namespace roofline::machine_code
