package boot

// Sandbox is a kernel in user space that a guest runs inside its walls. The
// guest hands it the channel as its stdin. A second plan, with no files, follows
// on that, for the guest that the sandbox starts.
type Sandbox struct {
	// Argv is run in a root that holds only /proc, /dev, /tmp and the paths below.
	Argv []string
	// Config is the content of SandboxConfig.
	Config string
}

// The paths that a sandbox sees.
const (
	// SandboxRoot is where the plan's Root is.
	SandboxRoot = "/box"
	// SandboxBundle is a writable directory in memory.
	SandboxBundle = "/bundle"
	SandboxConfig = SandboxBundle + "/config.json"
)

// StdinVariable is set to tell a guest that its channel is its stdin and not ChannelFD.
const StdinVariable = "BAILEY_CHANNEL_IS_STDIN"

// SandboxGuestID is the real user of the guest in a sandbox. No program has it.
const SandboxGuestID = 65533
