package sel4

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/hostroot"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
)

// ReasonSDKMissing means that the operator has named no usable Microkit SDK.
const ReasonSDKMissing problem.Reason = "sdk_missing"

// toolchain is what the rung needs of its host.
type toolchain struct {
	sdk, version, kernel string
	cc, qemu             string
	// identity changes when any of it is replaced.
	identity string
}

func findToolchain(named box.Microkit) (t toolchain, gap *problem.Problem) {
	const fix = "Set BAILEY_MICROKIT_SDK to a Microkit 2.0 SDK with the board qemu_virt_aarch64, and run `bailey down`."
	if named.SDK == "" {
		return t, problem.Refused(ReasonSDKMissing, "no Microkit SDK is named").Fix(fix)
	}
	unusable := func(err error) *problem.Problem {
		return problem.Refused(ReasonSDKMissing, "the Microkit SDK cannot be used: %s", printable.Line(err.Error())).Fix(fix)
	}
	var err error
	if t.sdk, err = hostbox.RealPath(named.SDK); err != nil {
		return t, unusable(err)
	}
	if t.kernel = cmp.Or(named.Kernel, "release"); t.kernel != "release" && t.kernel != "debug" {
		return t, problem.Refused(ReasonSDKMissing, "BAILEY_MICROKIT_CONFIG is %.40q", t.kernel).Fix("Use release or debug, and run `bailey down`.")
	}
	if t.qemu, gap = findProgram("qemu-system-arm", "qemu-system-aarch64"); gap != nil {
		return t, gap
	}
	if t.cc, gap = findProgram("gcc-aarch64-linux-gnu", "aarch64-linux-gnu-gcc", "aarch64-none-elf-gcc"); gap != nil {
		return t, gap
	}
	board := filepath.Join(t.sdk, "board/qemu_virt_aarch64", t.kernel)
	for _, path := range []string{t.qemu, t.cc, t.sdk + "/bin/microkit", board + "/elf/sel4.elf", board + "/elf/loader.elf", board + "/elf/monitor.elf", board + "/lib/libmicrokit.a"} {
		var stat unix.Stat_t
		if err := unix.Stat(path, &stat); err != nil {
			return t, unusable(fmt.Errorf("%s: %w", path, err))
		}
		t.identity += fmt.Sprintf("%q %d %d %d\n", path, stat.Ino, stat.Size, stat.Ctim.Nano())
	}
	version, _ := os.ReadFile(t.sdk + "/VERSION") // It is only for people.
	t.version = printable.Line(printable.Clip(strings.TrimSpace(string(version)), 40))
	return t, nil
}

// findProgram looks where a box can see.
func findProgram(debianPackage string, names ...string) (string, *problem.Problem) {
	for _, name := range names {
		for _, dir := range filepath.SplitList(hostroot.Path) {
			if path := filepath.Join(dir, name); unix.Access(path, unix.X_OK) == nil {
				return path, nil
			}
		}
	}
	return "", problem.Refused(box.ReasonToolMissing, "%s is not in the host's system directories", names[0]).Fix("Install it; Debian's package is %s.", debianPackage)
}
