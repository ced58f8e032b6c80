package guestkernel

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const testRelease = "6.1.0-9-cloud-amd64"

// files is a directory's content, by path.
type files map[string][]byte

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func (f files) write(t *testing.T) string {
	dir := t.TempDir()
	for name, data := range f {
		must(t, create(filepath.Join(dir, name), bytes.NewReader(data)))
	}
	return dir
}

func oneFile(t *testing.T, data []byte) string {
	return filepath.Join(files{"file": data}.write(t), "file")
}

// object is an ELF file whose .modinfo section is text.
func object(machine elf.Machine, text string) []byte {
	const names, size = "\x00.modinfo\x00", 64
	header := elf.Header64{Machine: uint16(machine), Version: 1, Shoff: uint64(size + len(names) + len(text)), Shentsize: size, Shnum: 3, Shstrndx: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	data, _ := binary.Append(nil, binary.LittleEndian, header)
	data, _ = binary.Append(append(data, names+text...), binary.LittleEndian, []elf.Section64{{},
		{Type: uint32(elf.SHT_STRTAB), Off: size, Size: uint64(len(names))},
		{Name: 1, Type: uint32(elf.SHT_PROGBITS), Off: uint64(size + len(names)), Size: uint64(len(text))}})
	return data
}

func vmlinux(release, text string) []byte {
	return object(elf.EM_X86_64, "Linux version "+release+" (builder)\x00\xe8\x01\x00\x00\x00"+text)
}

// monolith has every driver built in.
func monolith(release string) []byte {
	return vmlinux(release, "virtio-mmio virtio_blk virtio_console vmw_vsock_virtio_transport EXT4-fs overlayfs")
}

func module(release, depends string) []byte {
	return object(elf.EM_X86_64, "depends="+depends+"\x00vermagic="+release+" SMP\x00")
}

func compress(t *testing.T, format string, data []byte) []byte {
	var packed bytes.Buffer
	var writer io.WriteCloser
	switch format {
	case "":
		return data
	case ".xz":
		cmd := exec.Command(testneed.Program(t, "xz"), "--check=crc32", "--x86", "--lzma2=dict=1MiB")
		cmd.Stdin, cmd.Stdout = bytes.NewReader(data), &packed
		must(t, cmd.Run())
		return packed.Bytes()
	case ".gz":
		writer = gzip.NewWriter(&packed)
	case ".zst":
		encoder, err := zstd.NewWriter(&packed)
		must(t, err)
		writer = encoder
	case ".lz4":
		legacy := lz4.NewWriter(&packed)
		must(t, legacy.Apply(lz4.LegacyOption(true)))
		writer = legacy
	}
	_, err := writer.Write(data)
	must(t, err)
	must(t, writer.Close())
	return packed.Bytes()
}

func bzImage(t *testing.T, format string, image []byte) []byte {
	le, packed := binary.LittleEndian, compress(t, format, image)
	if format != ".gz" {
		packed = le.AppendUint32(packed, uint32(len(image)))
	}
	head := make([]byte, 1024+16)
	head[0x1f1] = 1
	copy(head[0x202:], "HdrS\x0f\x02")
	le.PutUint32(head[0x248:], 16)
	le.PutUint32(head[0x24c:], uint32(len(packed)))
	return append(head, packed...)
}

// distribution is an unpacked package, whose modules load as in distributionOrder.
func distribution(t *testing.T, release, format string) files {
	lib := "lib/modules/" + release
	f := files{
		"boot/vmlinuz-" + release: bzImage(t, ".gz", vmlinux(release, "")),
		lib + "/modules.builtin":  []byte("kernel/drivers/char/virtio_console.ko\nkernel/lib/crc16.ko\n"),
	}
	for name, depends := range map[string]string{
		"virtio": "virtio-ring", "virtio-ring": "", "virtio_mmio": "virtio,virtio_ring", "virtio_blk": "virtio", "vsock": "", "unrelated": "",
		"vmw_vsock_virtio_transport": "vsock,virtio", "ext4": "jbd2,crc16", "jbd2": "", "crc32c_generic": "", "overlay": "", "tun": "",
	} {
		f[lib+"/kernel/"+name+".ko"+format] = compress(t, format, module(release, depends))
	}
	return f
}

var distributionOrder = strings.Fields("crc32c_generic virtio_ring virtio virtio_mmio virtio_blk vsock vmw_vsock_virtio_transport jbd2 ext4 overlay tun")

func (f files) deb(t *testing.T, format string) []byte {
	var data bytes.Buffer
	writer := tar.NewWriter(&data)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		must(t, writer.WriteHeader(&tar.Header{Name: "./" + name, Size: int64(len(f[name]))}))
		_, err := writer.Write(f[name])
		must(t, err)
	}
	must(t, writer.Close())
	packed := compress(t, format, data.Bytes())
	return fmt.Appendf(nil, "!<arch>\n%-48s%-10d`\nodd\n%-48s%-10d`\n%s", "control.tar", 3, "data.tar"+format, len(packed), packed)
}

// world is a host with no kernel installed, and an empty cache.
type world struct {
	*testing.T
	host
	Config
}

func newWorld(t *testing.T, own string) *world {
	return &world{t, host{root: t.TempDir(), arch: "amd64"}, Config{Cache: t.TempDir(), Own: own, Guest: oneFile(t, []byte("guest"))}}
}

func (w *world) kernel() Kernel {
	w.Helper()
	kernel, err := w.prepare(w.Context(), w.Config)
	must(w.T, err)
	return kernel
}

func (w *world) fails(reason problem.Reason, text string) {
	w.Helper()
	_, err := w.prepare(w.Context(), w.Config)
	if err == nil {
		w.Fatalf("there was no error; want %s", reason)
	}
	if p := explain(w.Context(), w.Config, err); p.Reason != reason || !strings.Contains(p.Message, text) || p.Hint == "" {
		w.Fatalf("got %#v; want %s with %q and a fix", p, reason, text)
	}
}

// unpackInitramfs returns the names in order, and the content.
func unpackInitramfs(t *testing.T, path string) (names []string, content files) {
	data, content := read(t, path), files{}
	for at := 0; ; {
		field := func(i int) int {
			n, err := strconv.ParseUint(string(data[at+6+8*i:][:8]), 16, 32)
			must(t, err)
			return int(n)
		}
		name, start := string(data[at+110:][:field(11)-1]), (at+110+field(11)+3)&^3
		if name == "TRAILER!!!" {
			return names, content
		}
		names, content[name] = append(names, name), data[start:][:field(6)]
		at = (start + field(6) + 3) &^ 3
	}
}

func hasModules(t *testing.T, kernel Kernel, order []string) {
	t.Helper()
	want := []string{"dev", "dev/console", "init", "modules", "network"}
	for i, name := range order {
		dir := "modules"
		if name == "tun" {
			dir = "network"
		}
		want = append(want, fmt.Sprintf("%s/%02d-%s.ko", dir, i, name))
	}
	names, content := unpackInitramfs(t, kernel.Initramfs)
	if !slices.Equal(names, want) {
		t.Fatalf("the initramfs has %v; want %v", names, want)
	}
	for _, name := range names[5:] {
		if !holds(content[name], 0, elf.ELFMAG) {
			t.Errorf("%s is not decompressed", name)
		}
	}
}
