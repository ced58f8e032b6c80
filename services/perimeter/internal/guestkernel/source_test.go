package guestkernel

import (
	"bytes"
	"debug/elf"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

func TestEveryPayloadIsExtracted(t *testing.T) {
	for _, format := range []string{".gz", ".lz4", ".xz", ".zst"} {
		t.Run(format, func(t *testing.T) {
			image := monolith(testRelease)
			kernel := newWorld(t, oneFile(t, bzImage(t, format, image))).kernel()
			if !bytes.Equal(read(t, kernel.Image), image) || kernel.Release != testRelease {
				t.Errorf("%+v is not the kernel that was packed", kernel)
			}
			hasModules(t, kernel, nil)
		})
	}
}

func TestModulesFollowTheirDependencies(t *testing.T) {
	for _, format := range []string{"", ".gz", ".xz", ".zst"} {
		t.Run("ko"+format, func(t *testing.T) {
			unpacked := distribution(t, testRelease, format)
			dir := unpacked.write(t)
			for _, own := range []string{dir, dir + "/boot/vmlinuz-" + testRelease, oneFile(t, unpacked.deb(t, format))} {
				hasModules(t, newWorld(t, own).kernel(), distributionOrder)
			}
		})
	}
}

func TestBadKernelsAreNamed(t *testing.T) {
	good := monolith(testRelease)
	packed := bzImage(t, ".zst", good)
	flipped := bytes.Clone(packed)
	flipped[len(flipped)-20] ^= 0xff
	withModule := func(name string, data []byte) string {
		f, path := distribution(t, testRelease, ""), "lib/modules/"+testRelease+"/kernel/"+name+".ko"
		if f[path] = data; data == nil {
			delete(f, path)
		}
		return f.write(t)
	}
	huge, fifo := oneFile(t, nil), filepath.Join(t.TempDir(), "fifo")
	must(t, os.Truncate(huge, maxImage+1))
	must(t, syscall.Mkfifo(fifo, 0o600))
	pack := distribution(t, testRelease, "").deb(t, ".gz")
	for name, c := range map[string]struct {
		own    string
		reason problem.Reason
		text   string
	}{
		"absent":            {fifo + "-not", box.ReasonKernelMissing, "no such file"},
		"empty directory":   {t.TempDir(), box.ReasonKernelMissing, "boot/vmlinuz"},
		"other package":     {oneFile(t, files{"usr/bin/x": nil}.deb(t, "")), box.ReasonKernelMissing, "boot/vmlinuz"},
		"empty":             {oneFile(t, nil), ReasonInvalid, "neither"},
		"fifo":              {fifo, ReasonInvalid, "regular"},
		"huge":              {huge, ReasonInvalid, "512 MiB"},
		"short header":      {oneFile(t, packed[:0x210]), ReasonInvalid, "truncated"},
		"short bzImage":     {oneFile(t, packed[:len(packed)-9]), ReasonInvalid, "truncated"},
		"short vmlinux":     {oneFile(t, good[:len(good)-9]), ReasonInvalid, "truncated"},
		"short package":     {oneFile(t, pack[:len(pack)-4]), ReasonInvalid, "EOF"},
		"corrupt payload":   {oneFile(t, flipped), ReasonInvalid, "decompress"},
		"not Linux":         {oneFile(t, object(elf.EM_X86_64, "")), ReasonInvalid, "release"},
		"RISC-V":            {oneFile(t, object(elf.EM_RISCV, "")), ReasonWrongArchitecture, "RISCV"},
		"arm64":             {oneFile(t, append(make([]byte, 0x38), "ARMd"...)), ReasonWrongArchitecture, "arm64"},
		"no drivers":        {oneFile(t, vmlinux(testRelease, "")), ReasonIncomplete, "virtio_mmio"},
		"no driver":         {withModule("overlay", nil), ReasonIncomplete, "overlay"},
		"no dependency":     {withModule("jbd2", nil), ReasonIncomplete, "jbd2"},
		"corrupt module":    {withModule("vsock", []byte("text")), ReasonInvalid, "vsock.ko"},
		"another's modules": {withModule("vsock", module("5.10.0", "")), ReasonInvalid, "5.10.0"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.own)
			w.root = distribution(t, "6.2.0", "").write(t) // A good kernel must not stand in.
			w.fails(c.reason, c.text)
		})
	}
}

func TestDecompressionIsBounded(t *testing.T) {
	if _, err := expand(compress(t, ".zst", make([]byte, 2<<20)), 1<<20); err == nil || !strings.Contains(err.Error(), "1 MiB") {
		t.Fatalf("got %v", err)
	}
}

func TestAPackageWritesOnlyInsideItsDirectory(t *testing.T) {
	parent := t.TempDir()
	must(t, unpack(t.Context(), oneFile(t, files{"lib/modules/x/../../../../out.ko": nil}.deb(t, "")), parent+"/inside"))
	if left, _ := os.ReadDir(parent); len(left) != 0 {
		t.Fatalf("it wrote %v", left)
	}
}

func TestTheNewestCompleteCloudKernelIsPreferred(t *testing.T) {
	installed := files{"boot/vmlinuz-6.1.0-11-cloud-amd64": monolith("6.1.0-11-cloud-amd64")}
	for _, release := range []string{"6.9.0-amd64", "6.1.0-9-cloud-amd64", "6.1.0-10-cloud-amd64"} {
		maps.Copy(installed, distribution(t, release, ""))
	}
	w := newWorld(t, "")
	w.root = installed.write(t)
	if got := w.kernel().Release; got != "6.1.0-10-cloud-amd64" {
		t.Fatalf("chose %s", got)
	}
}

func TestSurvey(t *testing.T) {
	w := newWorld(t, oneFile(t, monolith(testRelease)))
	seen := map[string]bool{}
	for _, changed := range []string{w.Own, w.Guest, w.Own} {
		must(t, os.WriteFile(changed, append(read(t, changed), 0), 0o644))
		fingerprint, gap := w.survey(w.Config)
		if again, _ := w.survey(w.Config); gap != nil || seen[fingerprint] || again != fingerprint {
			t.Fatalf("after a change to %s: %q, then %q, %v", changed, fingerprint, again, gap)
		}
		seen[fingerprint] = true
	}
	if left, _ := os.ReadDir(w.Cache); len(left) != 0 {
		t.Errorf("it wrote %v", left)
	}
	t.Setenv("PATH", t.TempDir())
	for name, c := range map[string]struct {
		arch   string
		config Config
		reason problem.Reason
	}{
		"arm64":     {"arm64", w.Config, box.ReasonKernelMissing},
		"no source": {"amd64", Config{Cache: w.Cache, Guest: w.Guest}, box.ReasonKernelMissing},
		"no guest":  {"amd64", Config{Cache: w.Cache, Own: w.Own}, box.ReasonGuestMissing},
		"no cache":  {"amd64", Config{Own: w.Own, Guest: w.Guest}, ReasonCacheUnusable},
	} {
		if _, gap := (host{w.root, c.arch}).survey(c.config); gap == nil || gap.Reason != c.reason || gap.Hint == "" {
			t.Errorf("%s: got %#v", name, gap)
		}
	}
}

func TestDebiansCloudKernel(t *testing.T) {
	dir := os.Getenv("BAILEY_TEST_KERNEL")
	images, _ := filepath.Glob(dir + "/boot/vmlinuz-6.1.*-cloud-amd64")
	if len(images) == 0 {
		testneed.Missing(t, "this test needs Debian 12's linux-image-cloud-amd64, installed or unpacked at $BAILEY_TEST_KERNEL")
	}
	kernel := newWorld(t, images[0]).kernel()
	if !strings.HasSuffix(images[0], "-"+kernel.Release) {
		t.Errorf("the release of %s is %q", images[0], kernel.Release)
	}
	_, content := unpackInitramfs(t, kernel.Initramfs)
	if content["modules/00-virtio_ring.ko"] == nil || content["modules/08-overlay.ko"] == nil {
		t.Error("the initramfs lacks its first or last module")
	}
}
