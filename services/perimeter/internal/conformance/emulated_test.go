package conformance

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/internal/testneed"
)

// kernelVariable names a directory with an unpacked Debian kernel package. The default is /.
const kernelVariable = "BAILEY_TEST_KERNEL"

// emulatedInit sets up cgroup version 2 as systemd would, with swap, and runs
// the tests that depend on cgroups: as root in a cgroup that it shares, and
// unprivileged in a subtree that is delegated to it.
const emulatedInit = `#!/usr/bin/busybox sh
/usr/bin/busybox --install -s /usr/bin
if [ ! -e /moved ]; then
	# pivot_root does not work from an initramfs.
	mkdir /new; mount -t tmpfs -o mode=755 root /new; cp -a /usr /bin /init /modules /new; touch /new/moved
	exec switch_root /new /init
fi
mkdir /proc /sys /dev /tmp; chmod 1777 /tmp
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mount -t cgroup2 -o nsdelegate cgroup2 /sys/fs/cgroup
for module in overlay zsmalloc zram lzo-rle; do insmod /modules/$module.ko; done
echo 256M >/sys/block/zram0/disksize; mkswap /dev/zram0; swapon /dev/zram0 && echo swap is on
mkdir /etc; echo 'user:x:1234:1234::/:/bin/sh' >/etc/passwd

cd /sys/fs/cgroup
mkdir slice slice/shared slice/delegated; chown -R 1234 slice/delegated
for parent in . slice; do echo '+memory +cpu +pids' >$parent/cgroup.subtree_control; done
export BAILEY_TEST_BIN=/usr/test BAILEY_TEST_METHOD=cgroup-v2 CI=true
suite="/usr/test/suite -test.v -test.run=^Test(TheOffer|Memory|CPU|Process|Freeze|BoxesDie|FilesystemLevels|TheProgramCannot)/namespace"
echo $$ >slice/shared/cgroup.procs
$suite && echo root passed
sh -c 'echo $$ >slice/delegated/cgroup.procs; exec su user -c "set -f; exec \$0" "$0"' "$suite" && echo rootless passed
echo "left: [$(find . -name 'bailey-*' ! -name bailey-perimeter)]"
reboot -f
`

// TestCgroupV2 boots a distribution's kernel under QEMU's emulator, which needs no KVM.
func TestCgroupV2(t *testing.T) {
	if rerun || os.Getenv(rungsVariable) != "" || testing.Short() || runtime.GOARCH != "amd64" {
		t.Skip("this runs once, on amd64, without -short")
	}
	qemu, busybox := testneed.Program(t, "qemu-system-x86_64"), testneed.Program(t, "busybox")
	testneed.Program(t, "cpio")
	kernel, modules := findKernel(t)
	t.Parallel()

	root := t.TempDir()
	err := errors.Join(os.MkdirAll(root+"/usr/bin", 0o755), os.Mkdir(root+"/usr/test", 0o755), os.Mkdir(root+"/modules", 0o755),
		os.Symlink("usr/bin", root+"/bin"), os.WriteFile(root+"/init", []byte(emulatedInit), 0o755),
		copyFile(busybox, root+"/usr/bin/busybox"), copyFile(guest(), root+"/usr/test/bailey-guest"), copyFile(subject(), root+"/usr/test/subject"))
	for _, module := range []string{"fs/overlayfs/overlay.ko", "mm/zsmalloc.ko", "drivers/block/zram/zram.ko", "crypto/lzo-rle.ko"} {
		err = errors.Join(err, copyFile(filepath.Join(modules, module), filepath.Join(root, "modules", filepath.Base(module))))
	}
	if err != nil {
		t.Fatal(err)
	}
	initramfs := filepath.Join(t.TempDir(), "initramfs")
	pack := exec.Command("sh", "-ec", `CGO_ENABLED=0 go test -c -ldflags=-s -o "$0/usr/test/suite"
		cd "$0"; chmod -R a+rX .; find . | cpio --quiet -o -H newc -R 0:0 >"$1"`, root, initramfs)
	if output, err := pack.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	console, err := exec.CommandContext(ctx, qemu, "-accel", "tcg", "-cpu", "qemu64", "-m", "768", "-nodefaults", "-no-reboot", "-display", "none",
		"-serial", "stdio", "-kernel", kernel, "-initrd", initramfs, "-append", "console=ttyS0 loglevel=1 panic=-1").CombinedOutput()
	t.Logf("%s", console)
	for _, want := range []string{"swap is on", "--- PASS: TestMemoryLimit/namespace", "root passed", "rootless passed", "left: []"} {
		if err != nil || !strings.Contains(string(console), want) {
			t.Fatalf("the console lacks %q (%v)", want, err)
		}
	}
}

// findKernel wants modules that are not compressed, as Debian 12's are not.
func findKernel(t *testing.T) (kernel, modules string) {
	root := os.Getenv(kernelVariable)
	kernels, _ := filepath.Glob(root + "/boot/vmlinuz-*")
	for _, kernel := range kernels {
		modules := root + "/lib/modules/" + strings.TrimPrefix(filepath.Base(kernel), "vmlinuz-") + "/kernel"
		if _, err := os.Stat(modules + "/fs/overlayfs/overlay.ko"); err == nil {
			return kernel, modules
		}
	}
	testneed.Missing(t, "this test needs Debian 12's linux-image-cloud-amd64, installed or unpacked at $"+kernelVariable)
	return "", ""
}
