package guestkernel

import (
	"context"
	"errors"
	"fmt"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// The reasons, besides box.ReasonKernelMissing, why there is no kernel to boot.
const (
	// ReasonInvalid is a kernel, module or package that is corrupt, truncated or too large.
	ReasonInvalid problem.Reason = "kernel_invalid"
	// ReasonWrongArchitecture is a kernel for another processor than x86-64.
	ReasonWrongArchitecture problem.Reason = "kernel_wrong_architecture"
	// ReasonIncomplete is a kernel that lacks a driver which the guest needs.
	ReasonIncomplete problem.Reason = "kernel_incomplete"
	// ReasonCacheUnusable is a cache directory that cannot be written.
	ReasonCacheUnusable problem.Reason = "kernel_cache_unusable"
)

const ownFix = "give `bailey serve --kernel` an x86-64 kernel package (.deb), a directory with one unpacked, or a vmlinux or bzImage; see docs/kernels.md"

func invalid(path string, cause error) *problem.Problem {
	return problem.Invalid(ReasonInvalid, "%s cannot be used for the guest kernel: %v", path, cause).
		Fix("fetch or build it again, or %s", ownFix)
}

func missing(format string, args ...any) *problem.Problem {
	return problem.Refused(box.ReasonKernelMissing, format, args...).Fix("%s", ownFix)
}

func wrongArchitecture(path, built string) *problem.Problem {
	return problem.Invalid(ReasonWrongArchitecture, "the kernel %s is built for %s, not x86-64", path, built).Fix("%s", ownFix)
}

func incomplete(release, module string) *problem.Problem {
	return problem.Refused(ReasonIncomplete, "kernel %s has %s neither built in nor as a module", release, module).
		Fix("build it in, or put the kernel's modules in lib/modules/%s beside the kernel; see docs/kernels.md", release)
}

func guestMissing(cause error) *problem.Problem {
	return problem.Refused(box.ReasonGuestMissing, "bailey-guest cannot be read: %v", cause).
		Fix("install bailey-guest in the same directory as bailey")
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
}

// explain names an error of prepare. Faults of the inputs are named where they
// are found, which leaves those of the cache.
func explain(ctx context.Context, c Config, err error) *problem.Problem {
	var named *problem.Problem
	switch {
	case ctx.Err() != nil:
		return problem.Failed(box.ReasonSetupFailed, "preparing the guest kernel was cut short: %v", context.Cause(ctx)).Fix("try again")
	case errors.As(err, &named):
		return named
	}
	return problem.Failed(ReasonCacheUnusable, "the guest kernel cannot be kept in %s: %v", c.Cache, err).
		Fix("make that directory writable and give it room, or set BAILEY_CACHE to another")
}
