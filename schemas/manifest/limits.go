package manifest

// Version is the newest manifest format that this package reads.
const Version = 1

// The limits on a manifest's text and lists. Sizes are in bytes.
const (
	MaxSize            = 64 << 10
	MaxDepth           = 16
	MaxDescriptionSize = 32 << 10
	MaxDoneSignalSize  = 1 << 10
	MaxEgressEntries   = 256
	MaxMounts          = 64
	MaxMountSize       = 4095
	MaxSkills          = 64
	MaxSkillSize       = 128
	MaxHostMappings    = 64
	MaxSecrets         = 32
	MaxCommandNames    = 128
	MaxRules           = 128
	MaxPrices          = 128
	MaxSigners         = 64
	MaxLabels          = 32
	MaxLabelSize       = 63
	// MaxFilePrices is for ParsePrices.
	MaxFilePrices = 1024
)

// The limits on tools. Sizes are in bytes.
const (
	MaxTools               = 32
	MaxToolNameSize        = 64
	MaxToolDescriptionSize = 1 << 10
	MaxToolArgs            = 256
	MaxToolArgSize         = 16 << 10
)

// The bounds on resources. A box cannot start on less than the minimum.
const (
	MinMemory Bytes = 16 << 20
	MinDisk   Bytes = 4 << 20
	MaxBytes  Bytes = 1 << 50
	MinCPUs   CPUs  = 10
	MaxCPUs   CPUs  = 4096 * milli
	MinPids         = 8
	// MaxPids is the most that Linux can number.
	MaxPids = 1 << 22
)

// MaxTokens bounds every count of tokens in a Price.
const MaxTokens = 1_000_000_000

// MaxReprovisions is the most times that any run's box is rebuilt.
const MaxReprovisions = 100

// MaxActuation bounds the magnitude of every number in an Actuation.
const MaxActuation = 1e9

// maxNumberSize keeps exact arithmetic on a number's text cheap.
const maxNumberSize = 64
