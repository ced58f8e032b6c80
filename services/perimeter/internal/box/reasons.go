package box

import "github.com/bailey-runtime/bailey/schemas/problem"

// The reasons why a rung refuses a box or cannot build it.
const (
	ReasonUsernsBlocked      problem.Reason = "userns_blocked"
	ReasonKernelTooOld       problem.Reason = "kernel_too_old"
	ReasonGuestMissing       problem.Reason = "guest_missing"
	ReasonSetupFailed        problem.Reason = "box_setup_failed"
	ReasonMountMissing       problem.Reason = "mount_missing"
	ReasonMountForbidden     problem.Reason = "mount_forbidden"
	ReasonLimitUnenforceable problem.Reason = "limit_unenforceable"
	ReasonNetworkUnavailable problem.Reason = "network_unavailable"
	ReasonToolMissing        problem.Reason = "tool_missing"
	ReasonBootTimeout        problem.Reason = "boot_timeout"
	ReasonBootFailed         problem.Reason = "boot_failed"
	ReasonNeedsRoot          problem.Reason = "needs_root"
	ReasonKVMUnusable        problem.Reason = "kvm_unusable"
	ReasonKernelMissing      problem.Reason = "kernel_missing"
	ReasonBadCommand         problem.Reason = "bad_command"
)

// The reasons of an End's problem, and of a failed Freeze or call.
const (
	ReasonProgramNotFound      problem.Reason = "program_not_found"
	ReasonProgramNotExecutable problem.Reason = "program_not_executable"
	ReasonBadDirectory         problem.Reason = "bad_directory"
	ReasonMemoryLimit          problem.Reason = "memory_limit"
	ReasonDiskLimit            problem.Reason = "disk_limit"
	ReasonDisposed             problem.Reason = "disposed"
	ReasonProtocol             problem.Reason = "protocol_violation"
	ReasonChannelLost          problem.Reason = "channel_lost"
	ReasonOutputLimit          problem.Reason = "output_limit"
	ReasonFreezeFailed         problem.Reason = "freeze_failed"
)
