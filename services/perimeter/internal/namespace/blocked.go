package namespace

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// isBlocked reports whether err is how a kernel refuses new namespaces.
func isBlocked(err error) bool {
	for _, errno := range []unix.Errno{unix.EPERM, unix.EACCES, unix.ENOSPC, unix.EUSERS, unix.EINVAL, unix.ENOSYS} {
		if errors.Is(err, errno) {
			return true
		}
	}
	return false
}

// blockers are the settings that can keep a process from user namespaces.
type blockers struct {
	root bool
	// The values of three sysctls, empty where the kernel lacks one.
	maxNamespaces, unprivilegedClone, appArmorRestricts string
	// filtered says that this process is itself under a seccomp filter.
	filtered   bool
	executable string
}

func readBlockers() blockers {
	sysctl := func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + name)
		return strings.TrimSpace(string(value))
	}
	mode, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0)
	executable, _ := os.Executable()
	return blockers{
		root:              os.Geteuid() == 0,
		maxNamespaces:     sysctl("user/max_user_namespaces"),
		unprivilegedClone: sysctl("kernel/unprivileged_userns_clone"),
		appArmorRestricts: sysctl("kernel/apparmor_restrict_unprivileged_userns"),
		filtered:          mode == unix.SECCOMP_MODE_FILTER,
		executable:        executable,
	}
}

// explain names the likeliest cause of a refusal, and its fix.
func (b blockers) explain(refusal error) *problem.Problem {
	const containerFix = "In Docker, start the container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`, and as root also `--cap-add SYS_ADMIN`. In a systemd unit, remove RestrictNamespaces=, SystemCallFilter= and ProtectKernelTunables=."
	cause, fix := "a security policy or a container forbids them", containerFix
	switch {
	case b.maxNamespaces == "0":
		cause, fix = "user.max_user_namespaces is 0", sysctlFix("user.max_user_namespaces=16384")
	case b.unprivilegedClone == "0" && !b.root:
		cause, fix = "kernel.unprivileged_userns_clone is 0", sysctlFix("kernel.unprivileged_userns_clone=1")
	case errors.Is(refusal, unix.ENOSPC):
		cause, fix = "a limit on their number is used up", "Raise it: `sysctl -a -r '^user.max_'` lists the limits."
	case b.filtered:
		cause = "a seccomp filter forbids them, as Docker's does"
	case b.appArmorRestricts == "1" && !b.root:
		profile := `abi <abi/4.0>, profile bailey "` + b.executable + `" flags=(unconfined) { userns, }`
		cause = "AppArmor restricts them to programs with a profile"
		fix = "Give Bailey one: `echo " + printable.Shell(profile) + " | sudo tee /etc/apparmor.d/bailey && sudo apparmor_parser -r /etc/apparmor.d/bailey && bailey down`."
	}
	return problem.Refused(box.ReasonUsernsBlocked, "Bailey cannot use user namespaces here: %s (%v)", cause, refusal).
		Fix("%s To run with no isolation at all, use --simulated.", fix)
}

func sysctlFix(setting string) string {
	return "Run `echo " + setting + " | sudo tee /etc/sysctl.d/99-bailey.conf && sudo sysctl --system && bailey down`."
}
