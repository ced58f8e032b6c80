package statx

import (
	"debug/elf"
	"encoding/binary"
	"unsafe"
)

// image is a whole shared library, loaded as one segment at its own offsets.
type image struct {
	Header   elf.Header64
	Segments [3]elf.Prog64
	Dynamic  [9]elf.Dyn64
	Symbols  [3]elf.Sym64
	Slot     elf.Rela64
	// Hash has one bucket and a chain for each symbol.
	Hash  [6]uint32
	Names [16]byte
	// Code and the address that it jumps to follow.
}

// library returns a shared library for amd64 whose only function is statx.
func library() []byte {
	var m image
	offset := func(field uintptr) uint64 { return uint64(field) }
	start := uint64(unsafe.Sizeof(m))
	slot := start + uint64(len(code))
	size := slot + 8
	dynamic, dynamicSize := offset(unsafe.Offsetof(m.Dynamic)), uint64(unsafe.Sizeof(m.Dynamic))

	m.Header = elf.Header64{
		Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Type:  uint16(elf.ET_DYN), Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT),
		Ehsize: uint16(unsafe.Sizeof(m.Header)), Phoff: offset(unsafe.Offsetof(m.Segments)),
		Phentsize: uint16(unsafe.Sizeof(m.Segments[0])), Phnum: uint16(len(m.Segments)),
	}
	m.Segments = [...]elf.Prog64{
		{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_W | elf.PF_X), Filesz: size, Memsz: size, Align: 4096},
		{Type: uint32(elf.PT_DYNAMIC), Flags: uint32(elf.PF_R | elf.PF_W), Off: dynamic, Vaddr: dynamic, Filesz: dynamicSize, Memsz: dynamicSize, Align: 8},
		// Without this, the loader would make every stack executable.
		{Type: uint32(elf.PT_GNU_STACK), Flags: uint32(elf.PF_R | elf.PF_W)},
	}
	entry := func(tag elf.DynTag, value uintptr) elf.Dyn64 { return elf.Dyn64{Tag: int64(tag), Val: uint64(value)} }
	m.Dynamic = [9]elf.Dyn64{
		entry(elf.DT_HASH, unsafe.Offsetof(m.Hash)),
		entry(elf.DT_STRTAB, unsafe.Offsetof(m.Names)), entry(elf.DT_STRSZ, unsafe.Sizeof(m.Names)),
		entry(elf.DT_SYMTAB, unsafe.Offsetof(m.Symbols)), entry(elf.DT_SYMENT, elf.Sym64Size),
		entry(elf.DT_RELA, unsafe.Offsetof(m.Slot)), entry(elf.DT_RELASZ, unsafe.Sizeof(m.Slot)), entry(elf.DT_RELAENT, unsafe.Sizeof(m.Slot)), //nolint:misspell // It is the name in ELF.
	}
	const defined, imported = 1, 2
	copy(m.Names[:], "\x00statx\x00syscall\x00")
	m.Symbols[defined] = elf.Sym64{Name: 1, Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), Shndx: 1, Value: start, Size: uint64(len(code))}
	// It is weak, so that a program with no C library still loads.
	m.Symbols[imported] = elf.Sym64{Name: 7, Info: elf.ST_INFO(elf.STB_WEAK, elf.STT_FUNC)}
	m.Slot = elf.Rela64{Off: slot, Info: elf.R_INFO(imported, uint32(elf.R_X86_64_GLOB_DAT))}
	m.Hash = [6]uint32{1, uint32(len(m.Symbols)), defined}

	file, _ := binary.Append(nil, binary.LittleEndian, m) // Every field has a fixed size.
	return append(append(file, code...), make([]byte, 8)...)
}
