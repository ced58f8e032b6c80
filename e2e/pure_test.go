package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

const pureLimit = 1 << 20

// pureTools are the bodies of bailey_tool.
var pureTools = map[string]string{
	"reverse":  `for (size_t i = 0; i < n; i++) out[i] = in[n - 1 - i]; return n;`,
	"counts":   `static char calls = '0'; out[0] = ++calls; out[1] += 'a'; return 2;`,
	"signs":    `volatile char c = -1; volatile double x = 0.1; out[0] = '0' + (c < 0); out[1] = '0' + (x * 10 - 1 == 0); return 2;`,
	"declines": `out[0] = 'x'; return -7;`,
	// On seL4 that is where the other domain has its UART.
	"strays":    `out[0] = *(volatile unsigned char *)0x60000000; return 1;`,
	"scribbles": `*(volatile unsigned char *)in = 1; return 0;`,
	"recurses":  `volatile char deep[999]; deep[0] = n; return bailey_tool(in, n + 1, out, max) + deep[0];`,
	"traps":     `__builtin_trap();`,
	"overruns":  `for (size_t i = 0; i <= max; i++) ((volatile unsigned char *)out)[i] = 1; return 1;`,
	"boasts":    `return max + 1;`,
	"loops":     `for (volatile int i = 0;;) i++;`,
	"misspelt":  `return nonsense;`,
}

// ordinaryC has names that the runners use too, and what a compiler may leave to a C library.
const ordinaryC = `#include <stdatomic.h>
_Thread_local int local = 5;
atomic_int shared;
int init, write, main;
long bailey_tool(const unsigned char *in, unsigned long n, unsigned char *out) {
	out[0] = '7' + (shared += n); out[1] = '0' + (local += n); out[2] = '2' + init + write + main; return 3;
}`

// pureWorld has the example's capsule, with every tool of pureTools in it too.
func pureWorld(t *testing.T, env ...string) *world {
	needProgram(t, "cc")
	w := newWorld(t, env...)
	must(t, os.CopyFS(w.work, os.DirFS("../examples/sel4")))
	for name, body := range pureTools {
		w.write("pkg/"+name+".c", "#include <bailey_tool.h>\nlong bailey_tool(const unsigned char *in, size_t n, unsigned char *out, size_t max) {"+body+"}")
	}
	w.write("pkg/ordinary.c", ordinaryC)
	return w
}

// pack signs the capsule, and gives the example's manifest this rung.
func (w *world) pack(rung string) {
	signer := strings.TrimSpace(w.bailey("capsule", "keygen", "--out=acme.key", "--trusted-keys=keyring.json").exits(0).stdout)
	w.signAs("crc32", "needs.yaml", "--artifact-dir=pkg")
	w.write("manifest.yaml", strings.NewReplacer("SIGNER", signer, "rung: sel4", "rung: "+rung).Replace(w.read("manifest.yaml")))
}

// callPure has a box call one file of the capsule as its tool.
func (w *world) callPure(file string, input []byte, changes ...string) result {
	w.t.Helper()
	w.write("call.yaml", strings.NewReplacer(append(changes, "crc32.c", file)...).Replace(w.read("manifest.yaml")))
	return w.exec(bytes.NewReader(input), "bailey", boxed("bailey-guest tool --result-file /tmp/r crc32; s=$?; cat /tmp/r >&2; exit $s", "--manifest=call.yaml")...)
}

// pureToolsBehave is what one unchanged caller sees on every rung.
func pureToolsBehave(w *world, label, stray string) {
	w.bailey("run", "--manifest=manifest.yaml", "--workspace=.", "--", "sh", "caller.sh").exits(0).prints("cbf43926\n").says("GoalMet on " + label)
	input := make([]byte, pureLimit+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input)
	for _, size := range []int{0, 70_000} {
		want := slices.Clone(input[:size])
		slices.Reverse(want)
		if got := w.callPure("reverse.c", input[:size]).exits(0).stdout; got != string(want) {
			w.t.Errorf("of %d bytes, %d came back, or they differ", size, len(got))
		}
	}
	w.callPure("reverse.c", input).exits(8).says("input_too_large")
	for range 2 {
		w.callPure("counts.c", nil).exits(0).prints("1a")
	}
	w.callPure("signs.c", nil).exits(0).prints("01")
	w.callPure("ordinary.c", []byte("ab")).exits(0).prints("972")
	w.callPure("declines.c", nil).exits(7).prints("")
	w.callPure("strays.c", nil).exits(139).prints("").says("tool_faulted", stray+" the address 0x60000000")
	for _, name := range []string{"scribbles", "recurses", "traps"} {
		w.callPure(name+".c", []byte("a")).exits(139).prints("").says("tool_faulted")
	}
	for _, name := range []string{"overruns", "boasts"} {
		w.callPure(name+".c", nil).exits(153).prints("").says("tool_overran")
	}
	w.callPure("loops.c", nil, "wall_clock_secs: 30", "wall_clock_secs: 2").exits(124).prints("").says("wall_clock")
	w.callPure("misspelt.c", nil).exits(8).says("tool_build_failed", "nonsense")
	w.bailey("audit", "verify", "last").exits(0)
}

func TestAPureToolOnLinux(t *testing.T) {
	t.Parallel()
	w := pureWorld(t)
	w.sh("cc -c -o pkg/native.o pkg/crc32.c -include stddef.h -I " + w.stubHeader()).exits(0)
	w.pack("namespace")
	pureToolsBehave(w, "namespace", "touching")
	w.callPure("native.o", []byte("123456789")).exits(0).prints("cbf43926\n")
}

// stubHeader returns a directory with which the example compiles outside Bailey.
func (w *world) stubHeader() string {
	w.write("../include/bailey_tool.h", "")
	return "../include"
}

// needSDK skips in CI too: no package registry has the SDK.
func needSDK(t *testing.T) string {
	sdk := os.Getenv("BAILEY_MICROKIT_SDK")
	if sdk == "" {
		t.Skip("this test boots seL4, and needs a Microkit SDK in BAILEY_MICROKIT_SDK")
	}
	return sdk
}

func TestAPureToolOnSeL4(t *testing.T) {
	sdk := needSDK(t)
	for _, kernel := range []string{"release", "debug"} {
		t.Run(kernel, func(t *testing.T) {
			t.Parallel()
			w := pureWorld(t, "BAILEY_MICROKIT_SDK="+sdk, "BAILEY_MICROKIT_CONFIG="+kernel)
			w.write("pkg/calls.c", `long bailey_tool(void) { register long call asm("x7") = 99; asm volatile("svc 0" :: "r"(call)); return 0; }`)
			w.sh("aarch64-linux-gnu-gcc -c -o pkg/arm.o pkg/crc32.c -include stddef.h -I " + w.stubHeader()).exits(0)
			w.pack("sel4")
			pureToolsBehave(w, "sel4-emulated, with no security boundary", "reading")
			w.callPure("arm.o", []byte("123456789")).exits(0).prints("cbf43926\n").says(`"rung":"sel4-emulated"`, `"security_boundary":false`)
			w.bailey("resolve", "--manifest=manifest.yaml").exits(0).says("NO security boundary) would run on sel4-emulated")
			w.bailey("doctor").says("Microkit 2.", kernel+" kernel")
			w.callPure("calls.c", nil).exits(139).says("system call")
			if got := w.callPure("reverse.c", bytes.Repeat([]byte{0xff}, pureLimit)).exits(0).stdout; got != strings.Repeat("\xff", pureLimit) {
				t.Errorf("%d bytes came back, or they differ", len(got))
			}
			eventually(t, "every machine is gone", func() bool { return w.sh("ls "+w.home+"/hosts/default/sel4-emulated").stdout == "" })
		})
	}
}

func TestAKernelThatDoesNotBootIsNoSuccess(t *testing.T) {
	sdk := needSDK(t)
	t.Parallel()
	w := pureWorld(t, "BAILEY_BOOT_TIMEOUT=3s")
	w.env = append(w.env, "BAILEY_MICROKIT_SDK="+w.dir+"/sdk")
	w.sh("cp -r " + sdk + "/. ../sdk").exits(0)
	w.pack("sel4")
	w.callPure("crc32.c", nil).exits(0).prints("00000000\n")
	// The loader's first instruction, at the start of its first segment, becomes a jump to itself.
	w.sh(`f=../sdk/board/qemu_virt_aarch64/release/elf/loader.elf; printf '\0\0\0\24' | dd of=$f bs=1 conv=notrunc seek=$(od -An -tu8 -j72 -N8 $f | tr -d ' ')`).exits(0)
	w.callPure("crc32.c", nil).exits(126).prints("").says("boot_timeout")
	w.bailey("down").exits(0)
	w.callPure("crc32.c", nil).exits(8).says("rung_not_offered", "did not boot")
}

func TestWhatSeL4Refuses(t *testing.T) {
	t.Parallel()
	w := pureWorld(t)
	w.pack("sel4")
	for _, level := range []string{"filesystem: ReadOnly", "network: Loopback", "exec: Sandboxed"} {
		wide := []string{"    rung:", fmt.Sprintf("    grant: {%s}\n    rung:", level), "exec: Sandboxed", "exec: Sandboxed, network: Loopback"}
		w.callPure("crc32.c", nil, wide...).exits(8).says("tools.crc32.grant", "gives no filesystem, network or exec")
	}
	w.box("true", "--rung=sel4", asJSON).exits(8).fails(refused, "not_pure")
	w.callPure("crc32.c", nil).exits(8).prints("").says("rung_not_offered", "BAILEY_MICROKIT_SDK")
}
