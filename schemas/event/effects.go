package event

import (
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// Effect is something that the perimeter does on a run's behalf.
type Effect struct {
	Kind EffectKind `json:"kind"`
	// Function is the one of Lex's library that is called, as in "io.write".
	Function string `json:"function,omitempty"`
	// Target is what it is done to.
	Target string `json:"target,omitempty"`
	// Host is a name or an address. A look-up has no Port.
	Host   string       `json:"host,omitempty"`
	Port   uint16       `json:"port,omitzero"`
	Method route.Method `json:"method,omitempty"`
	// Path has no query, since that may hold a credential.
	Path  string      `json:"path,omitempty"`
	Class route.Class `json:"class,omitzero"`
	// Secrets are those that were put into the request.
	Secrets []manifest.SecretName `json:"secrets,omitempty"`
	Model   string                `json:"model,omitempty"`
	// OutputLimit is the limit on output tokens that the gateway set, in place
	// of AskedOutputLimit or of none, to stay under the cap.
	OutputLimit      uint64 `json:"output_limit,omitzero"`
	AskedOutputLimit uint64 `json:"asked_output_limit,omitzero"`
	// Arguments is the hash of a command's arguments.
	Arguments digest.Digest `json:"arguments,omitzero"`
	// Key is the idempotency key of a bounded command.
	Key string `json:"idempotency_key,omitempty"`
	// Exec is the command of an exec.
	Exec *visit.Exec `json:"exec,omitempty"`
}

// EffectKind tells effects apart.
type EffectKind string

// The kinds of effect.
const (
	// EffectStart is starting a box. To deny it is to refuse the run.
	EffectStart EffectKind = "start"
	// EffectPull is fetching the run's image from a registry, before its box starts.
	EffectPull EffectKind = "pull"
	// EffectCheckpoint is saving a box's files.
	EffectCheckpoint EffectKind = "checkpoint"
	// EffectLookup is resolving a name. Only a denied one is recorded: no other leaves the gateway.
	EffectLookup EffectKind = "lookup"
	// EffectConnect is a TCP connection whose content the gateway does not read.
	EffectConnect EffectKind = "connect"
	// EffectRequest is one HTTP request to an inspected host.
	EffectRequest EffectKind = "request"
	// EffectPacket is traffic other than TCP, which is always denied.
	EffectPacket EffectKind = "packet"
	// EffectCall is one mediated command.
	EffectCall EffectKind = "call"
	// EffectLex is one call of a Lex function that the grant governs. The box
	// carries it out, so it costs what it reserved and no budget.charged follows.
	EffectLex EffectKind = "lex"
	// EffectSpawn is a child run.
	EffectSpawn EffectKind = "spawn"
	// EffectTool is one call of a tool, which is a child run too.
	EffectTool EffectKind = "tool"
	// EffectExec is a command that a client runs in the box.
	EffectExec EffectKind = "exec"
	// EffectRead, EffectWrite and EffectList are what a client does to the path in Target. They cost nothing.
	EffectRead  EffectKind = "read"
	EffectWrite EffectKind = "write"
	EffectList  EffectKind = "list"
	// EffectUnlisted stands for denials that were only counted.
	EffectUnlisted EffectKind = "unlisted"
)

// EffectAllowed announces an effect. It happens only once this is in the chain.
type EffectAllowed struct {
	Step
	Effect Effect `json:"effect"`
	// Reserved is the most that it can cost. That counts as used until a
	// budget.charged event releases it, and for good if none does.
	Reserved Usage `json:"reserved,omitzero"`
	// Child is the run that a spawn or a tool call starts.
	Child *Child `json:"child,omitempty"`
}

// EffectDenied records an effect that did not happen.
type EffectDenied struct {
	Step
	Effect  Effect           `json:"effect"`
	Problem *problem.Problem `json:"problem"`
	// Expected is true if the manifest's expected_denials match it.
	Expected bool `json:"expected,omitzero"`
	// Count, if set, is how many denials this stands for, in a flood.
	Count uint64 `json:"count,omitzero"`
}

// Usage is an amount of each counted budget.
type Usage struct {
	Commands uint64 `json:"commands"`
	APICalls uint64 `json:"api_calls"`
	// MoneyMillionths is in millionths of the currency's unit.
	MoneyMillionths uint64 `json:"money_millionths"`
}

// Plus saturates.
func (u Usage) Plus(v Usage) Usage {
	add := func(a, b uint64) uint64 { return a + min(b, ^a) }
	return Usage{add(u.Commands, v.Commands), add(u.APICalls, v.APICalls), add(u.MoneyMillionths, v.MoneyMillionths)}
}

// Minus stops at zero.
func (u Usage) Minus(v Usage) Usage {
	take := func(a, b uint64) uint64 { return a - min(a, b) }
	return Usage{take(u.Commands, v.Commands), take(u.APICalls, v.APICalls), take(u.MoneyMillionths, v.MoneyMillionths)}
}

// BudgetCharged says that an effect is over, and what it cost. Use outlives a box.
type BudgetCharged struct {
	Step
	// Of is the step of the effect.allowed event.
	Of uint64 `json:"of_step,omitzero"`
	// Cost takes the place of Released, which that event reserved.
	Cost     Usage  `json:"cost"`
	Released Usage  `json:"released,omitzero"`
	Result   Result `json:"result,omitzero"`
	// Child is set if the effect was a child run. A later box may settle for it, with no Of.
	Child *ChildEnded `json:"child,omitempty"`
}

// Result is what came of an effect.
type Result struct {
	// BytesSent and BytesReceived are as the box sees it. Of a request, only the bodies count.
	BytesSent     uint64 `json:"bytes_sent"`
	BytesReceived uint64 `json:"bytes_received"`
	// Status is that of an HTTP response.
	Status int    `json:"status,omitzero"`
	Tokens Tokens `json:"tokens,omitzero"`
	// Unsettled means that no usage was reported, so the whole reservation stays spent.
	Unsettled bool `json:"unsettled,omitzero"`
	// ExitCode is a command's.
	ExitCode *int `json:"exit_code,omitempty"`
	// Output is the start of what a bounded command printed, kept to answer a repeat.
	Output  string           `json:"output,omitempty"`
	Problem *problem.Problem `json:"problem,omitempty"`
	// Streams are those of an exec, a read, a write or a list.
	Streams *Streams `json:"streams,omitempty"`
}

// Streams is the size and hash of what a client sent into a box, and of what came out.
type Streams struct {
	Stdin  Printed `json:"stdin"`
	Stdout Printed `json:"stdout"`
	Stderr Printed `json:"stderr"`
}

// Tokens is a model call's usage as its provider reported it. No token is counted twice.
type Tokens struct {
	Input        uint64 `json:"input"`
	Output       uint64 `json:"output"`
	CacheRead    uint64 `json:"cache_read,omitzero"`
	CacheWrite   uint64 `json:"cache_write,omitzero"`
	CacheWrite1h uint64 `json:"cache_write_1h,omitzero"`
	WebSearches  uint64 `json:"web_searches,omitzero"`
	Tier         string `json:"tier,omitempty"`
}
