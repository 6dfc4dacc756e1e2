#include "store/elf_image.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <utility>

#include "io/error.h"

namespace perfgate {
namespace {

constexpr std::uint64_t kPageBytes = 4096;
/// A larger one is mostly a GPU's kernels or data, and would take longer to copy than to time.
constexpr std::uint64_t kMostImageBytes = 256 << 20;
/// The section and the tag of packed relocations, which glibc names only from 2.36 on.
constexpr Elf64_Word kPackedSection = 19;
constexpr Elf64_Sxword kPackedTag = 36;

bool is_address(const Elf64_Dyn& entry) {
  constexpr auto kTags =
      std::to_array<Elf64_Sxword>({DT_PLTGOT, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_RELA, DT_INIT,
                                   DT_FINI, DT_JMPREL, DT_INIT_ARRAY, DT_FINI_ARRAY,
                                   DT_PREINIT_ARRAY, kPackedTag, DT_VERSYM, DT_VERDEF, DT_VERNEED});
  return entry.d_un.d_ptr != 0 && (std::ranges::count(kTags, entry.d_tag) > 0 ||
                                   (entry.d_tag >= DT_ADDRRNGLO && entry.d_tag <= DT_ADDRRNGHI));
}

/// Once moved, a segment may begin in the last page of an earlier one. The later mapping has that
/// page, so it needs the rights of both.
Elf64_Word rights_for(const Elf64_Phdr& segment, const std::vector<Elf64_Phdr>& all,
                      std::uint64_t distance) {
  Elf64_Word rights = segment.p_flags;
  for (const Elf64_Phdr& other : all) {
    if (other.p_type == PT_LOAD && other.p_vaddr < segment.p_vaddr &&
        (other.p_vaddr + other.p_memsz - 1 + distance) / kPageBytes ==
            (segment.p_vaddr + distance) / kPageBytes) {
      rights |= other.p_flags;
    }
  }
  return rights;
}

/// An image behind some padding, which is edited by the addresses that it had before.
class MovedImage {
 public:
  MovedImage(const std::string& image, std::uint64_t distance)
      : bytes_(std::string(distance, 0) + image), distance_(distance) {}

  template <class Item>
  void edit(std::uint64_t address, const auto& change) {
    Item item{};
    if (address > bytes_.size() - distance_ - sizeof item) {
      throw Error("one of its tables points outside it");
    }
    std::memcpy(&item, &bytes_[distance_ + address], sizeof item);
    change(item);
    std::memcpy(&bytes_[distance_ + address], &item, sizeof item);
  }

  void move_table(const Elf64_Shdr& section) {
    if (section.sh_type == SHT_DYNAMIC) {
      edit_each<Elf64_Dyn>(section, [&](Elf64_Dyn& entry) {
        entry.d_un.d_ptr += is_address(entry) ? distance_ : 0;
      });
    } else if (section.sh_type == SHT_DYNSYM) {
      edit_each<Elf64_Sym>(section, [&](Elf64_Sym& symbol) {
        const bool stays = symbol.st_value == 0 || symbol.st_shndx == SHN_ABS ||
                           ELF64_ST_TYPE(symbol.st_info) == STT_TLS;
        symbol.st_value += stays ? 0 : distance_;
      });
    } else if (section.sh_type == SHT_RELA) {
      edit_each<Elf64_Rela>(section, [&](Elf64_Rela& relocation) { move_relocation(relocation); });
    } else if (section.sh_type == kPackedSection) {
      move_packed_relocations(section);
    }
  }

  std::string with_header(const Elf64_Ehdr& header) && {
    std::memcpy(bytes_.data(), &header, sizeof header);
    return std::move(bytes_);
  }

 private:
  template <class Item>
  void edit_each(const Elf64_Shdr& section, const auto& change) {
    for (std::uint64_t at = 0; at + sizeof(Item) <= section.sh_size; at += sizeof(Item)) {
      edit<Item>(section.sh_addr + at, change);
    }
  }

  void move_word(std::uint64_t address) {
    edit<Elf64_Addr>(address, [&](Elf64_Addr& word) { word += distance_; });
  }

  void move_relocation(Elf64_Rela& relocation) {
    const auto type = ELF64_R_TYPE(relocation.r_info);
    if (type == R_X86_64_RELATIVE || type == R_X86_64_IRELATIVE) {
      relocation.r_addend += static_cast<std::int64_t>(distance_);
    } else if (type == R_X86_64_JUMP_SLOT) {
      move_word(relocation.r_offset);  // It leads to the stub that binds it on its first call.
    }
    relocation.r_offset += distance_;
  }

  /// An even entry is a word's address. The other bits of an odd one mark the words after that.
  void move_packed_relocations(const Elf64_Shdr& section) {
    std::uint64_t next = 0;
    edit_each<Elf64_Xword>(section, [&](Elf64_Xword& entry) {
      if (entry % 2 == 0) {
        move_word(entry);
        next = std::exchange(entry, entry + distance_) + sizeof entry;
        return;
      }
      for (unsigned bit = 1; bit < 64; ++bit, next += sizeof entry) {
        if ((entry >> bit) % 2 != 0) {
          move_word(next);
        }
      }
    });
  }

  std::string bytes_;
  std::uint64_t distance_;
};

}  // namespace

std::optional<ElfImage> ElfImage::read(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  const auto read_at = [&](std::uint64_t offset, void* into, std::uint64_t bytes) {
    file.seekg(static_cast<std::streamoff>(offset));
    file.read(static_cast<char*>(into), static_cast<std::streamsize>(bytes));
  };
  ElfImage image;
  Elf64_Ehdr& header = image.header_;
  read_at(0, &header, sizeof header);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine != EM_X86_64 ||
      header.e_type != ET_DYN || header.e_shnum == 0) {
    return std::nullopt;
  }
  image.segments_.resize(header.e_phnum);
  read_at(header.e_phoff, image.segments_.data(), header.e_phnum * sizeof(Elf64_Phdr));
  image.sections_.resize(header.e_shnum);
  read_at(header.e_shoff, image.sections_.data(), header.e_shnum * sizeof(Elf64_Shdr));
  std::erase_if(image.sections_, [](const auto& one) { return (one.sh_flags & SHF_ALLOC) == 0; });
  for (const Elf64_Shdr& section : image.sections_) {
    image.alignment_ = std::max(image.alignment_, section.sh_addralign);
  }
  std::optional<std::uint64_t> table_address;
  for (const Elf64_Phdr& segment : image.segments_) {
    if (segment.p_type != PT_LOAD) {
      continue;
    }
    if (std::max(segment.p_vaddr, segment.p_filesz) > kMostImageBytes) {
      return std::nullopt;
    }
    image.bytes_.resize(std::max(image.bytes_.size(), segment.p_vaddr + segment.p_filesz));
    read_at(segment.p_offset, &image.bytes_[segment.p_vaddr], segment.p_filesz);
    if (header.e_phoff - segment.p_offset < segment.p_filesz) {
      table_address = segment.p_vaddr + header.e_phoff - segment.p_offset;
    }
  }
  if (!file || !table_address || image.alignment_ >= kPageBytes ||
      image.bytes_.size() < kPageBytes) {
    return std::nullopt;
  }
  header.e_phoff = *table_address;
  return image;
}

bool ElfImage::mixes_pages(std::uint64_t distance) const {
  return std::ranges::any_of(segments_, [&](const Elf64_Phdr& one) {
    return one.p_type == PT_LOAD && (~rights_for(one, segments_, distance) & (PF_W | PF_X)) == 0;
  });
}

std::string ElfImage::moved_by(std::uint64_t bytes) const {
  // The new header takes a page of its own, and every byte's offset in the file is its address.
  std::uint64_t distance = kPageBytes + (bytes + alignment_ - 1) / alignment_ * alignment_;
  while (distance % kPageBytes != 0 && mixes_pages(distance)) {
    distance += alignment_;
  }
  MovedImage moved(bytes_, distance);
  for (const Elf64_Shdr& section : sections_) {
    moved.move_table(section);
  }
  for (std::size_t index = 0; index < segments_.size(); ++index) {
    moved.edit<Elf64_Phdr>(header_.e_phoff + index * sizeof(Elf64_Phdr), [&](Elf64_Phdr& segment) {
      if (segment.p_type == PT_GNU_RELRO) {
        segment.p_type = PT_NULL;  // It no longer covers whole pages.
      }
      if (segment.p_type == PT_LOAD) {
        segment.p_flags = rights_for(segment, segments_, distance);
      }
      if (segment.p_type == PT_LOAD && segment.p_vaddr == 0) {
        segment.p_filesz += distance;
        segment.p_memsz += distance;
      } else if (segment.p_type != PT_GNU_STACK) {
        segment.p_offset = segment.p_paddr = segment.p_vaddr += distance;
      }
    });
  }
  Elf64_Ehdr header = header_;
  header.e_entry += header.e_entry == 0 ? 0 : distance;
  header.e_phoff += distance;
  header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
  return std::move(moved).with_header(header);
}

}  // namespace perfgate
