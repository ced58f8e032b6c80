package event

import (
	"strings"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// Limits on what a client may ask.
const (
	MaxRequestSize = 192 << 10
	MaxArgs        = 4096
	MaxEnv         = 256
	// MaxArgSize is under the kernel's own limit on one argument.
	MaxArgSize = 100 << 10
	MaxBases   = 64
	maxOrigin  = 4096
)

// BadRequest is the reason for refusing a request that is not well formed.
const BadRequest problem.Reason = "bad_request"

// RunRequested asks for a run. Its event id is the run id, and the first
// request with that id wins.
type RunRequested struct {
	Manifest  manifest.Manifest `json:"manifest"`
	Program   Program           `json:"program"`
	Workspace Workspace         `json:"workspace,omitzero"`
	Stdin     Stdin             `json:"stdin,omitzero"`
	// ImageDigest pins the manifest's image. It may be left out if that ends in a digest.
	ImageDigest digest.Digest `json:"image_digest,omitzero"`
	// Input is the whole of stdin, in place of Stdin. A rebuilt box reads it again.
	Input Content `json:"input,omitzero"`
	// Tools pins each tool of the manifest that has an image or is a capsule.
	Tools []ToolPin `json:"tools,omitempty"`
	// Parent is set for a run that a box asked for.
	Parent *Parent `json:"parent,omitempty"`
	// Tethered stops the run once no reader is attached to it any more.
	Tethered bool `json:"tethered,omitzero"`
}

// Image is the run's image with its digest, or empty if it has none.
func (r RunRequested) Image() manifest.Image {
	if r.Manifest.Image == "" || r.ImageDigest.IsZero() {
		return r.Manifest.Image
	}
	return r.Manifest.Image.Pinned(r.ImageDigest)
}

// Program is what runs in the box. All of it goes on the record. It has
// exactly one of Argv, Lex, Capsule and Idle.
type Program struct {
	Argv []string `json:"argv,omitempty"`
	// Lex is checked against the grant, and then interpreted in the box.
	Lex *lexicon.Invocation `json:"lex,omitempty"`
	// Capsule runs with what its contract needs, if the manifest gives that.
	Capsule *Capsule `json:"capsule,omitempty"`
	// Idle runs nothing. The box stays open for visits, until it is stopped or its budget ends.
	Idle bool `json:"idle,omitzero"`
	// Terminal gives Argv a terminal of this size, all of whose output counts as stdout.
	Terminal *visit.Window `json:"terminal,omitempty"`
	// Env holds NAME=VALUE pairs. The box inherits nothing else.
	Env []string `json:"env,omitempty"`
}

// Files names the trees of /workspace and $HOME. An omitted tree is empty.
type Files struct {
	Workspace digest.Digest `json:"workspace,omitzero"`
	Home      digest.Digest `json:"home,omitzero"`
}

// Workspace is what the box starts with, and where that came from.
type Workspace struct {
	Files Files `json:"files,omitzero"`
	// Origin is the directory that was uploaded. No service reads it.
	Origin string `json:"origin,omitempty"`
	// From is the run that this one continues.
	From RunID `json:"from,omitempty"`
	// Bases are the workspaces with which the continued runs started, oldest
	// first. Changes are counted from the first.
	Bases []digest.Digest `json:"bases,omitempty"`
}

// Stdin says where the program's input comes from. Omitted, it is empty.
type Stdin string

// The sources of input.
const (
	// StdinStream reads the input subject up to a chunk that marks the end.
	StdinStream Stdin = "stream"
	// StdinAttached also ends when no reader is attached to the run any more.
	StdinAttached Stdin = "attached"
)

// RunStop asks that a run end. The program gets SIGTERM and a grace period.
type RunStop struct {
	// Force skips the grace period.
	Force bool `json:"force,omitzero"`
}

// Validate reports the first thing that is wrong with r.
func (r RunRequested) Validate() error {
	if err := r.Manifest.Validate(); err != nil {
		return err
	}
	if err := r.Manifest.CheckRunnable(); err != nil {
		return err
	}
	if err := r.Program.Validate(); err != nil {
		return err
	}
	if err := r.validateImage(); err != nil {
		return err
	}
	if err := r.validateFamily(); err != nil {
		return err
	}
	w := r.Workspace
	switch {
	case r.Stdin != "" && r.Stdin != StdinStream && r.Stdin != StdinAttached:
		return problem.Invalid(BadRequest, "stdin is %.40q", r.Stdin).Fix("use %q or %q, or leave it out", StdinStream, StdinAttached)
	case r.Manifest.Grant.Filesystem == grant.FilesystemNone && !w.Files.Workspace.IsZero():
		return problem.Invalid(BadRequest, "the run has a workspace, but its filesystem level is None").
			Fix("leave the workspace out, or grant filesystem ReadOnly or ReadWrite")
	case len(w.Bases) > MaxBases:
		return problem.Invalid(BadRequest, "the run continues %d others, and the limit is %d", len(w.Bases), MaxBases).
			Fix("apply the last run, and start again from the directory")
	case len(w.Origin) > maxOrigin:
		return problem.Invalid(BadRequest, "workspace.origin is over %d bytes", maxOrigin).Fix("leave it out")
	case w.From != "":
		return w.From.Validate()
	}
	return nil
}

func (r RunRequested) validateImage() error {
	image, pin := r.Manifest.Image, r.Manifest.Image.Pin()
	switch {
	case image == manifest.AnyImage:
		return problem.Invalid(BadRequest, "the image %q is for ceilings, and names none to run", image).Fix("name one with --image")
	case image == "" && !r.ImageDigest.IsZero():
		return problem.Invalid(BadRequest, "the run has an image_digest, but its manifest has no image").Fix("name the image in the manifest")
	case image != "" && r.Image().Pin().IsZero():
		return problem.Invalid(BadRequest, "the image %.200q is not pinned", image).Fix("end it in @sha256:DIGEST, or give image_digest")
	case !pin.IsZero() && r.Image() != image:
		return problem.Invalid(BadRequest, "image_digest is %s, but the manifest pins %s", r.ImageDigest, pin).Fix("leave image_digest out")
	}
	return nil
}

// Validate reports the first thing that is wrong with p.
func (p Program) Validate() error {
	switch {
	case p.Lex != nil && len(p.Argv) > 0:
		return problem.Invalid(BadRequest, "the run has both a command and a Lex program").Fix("leave out argv or lex")
	case p.Capsule != nil && (p.Lex != nil || len(p.Argv) > 0):
		return problem.Invalid(BadRequest, "the run has both a capsule and another program").Fix("leave out argv and lex; a capsule has its own entry and args")
	case p.Idle && (p.Lex != nil || p.Capsule != nil || len(p.Argv) > 0):
		return problem.Invalid(BadRequest, "the run is idle, and has a program too").Fix("leave out one of them")
	case p.Terminal != nil && len(p.Argv) == 0:
		return problem.Invalid(BadRequest, "the run has a terminal, and no command for it").Fix("name one, as in: bailey run --tty -- sh")
	case !p.Idle && p.Lex == nil && p.Capsule == nil && (len(p.Argv) == 0 || p.Argv[0] == ""):
		return problem.Invalid(BadRequest, "the run has no command").Fix("name one, as in: bailey run -- make test")
	case len(p.Argv) > MaxArgs:
		return problem.Invalid(BadRequest, "the command has %d arguments, and the limit is %d", len(p.Argv), MaxArgs).
			Fix("put them in a file in the workspace")
	case len(p.Env) > MaxEnv:
		return problem.Invalid(BadRequest, "the run sets %d variables, and the limit is %d", len(p.Env), MaxEnv).
			Fix("set them in a script in the workspace")
	}
	for i, arg := range p.Argv {
		if why := unfit(arg); why != "" {
			return problem.Invalid(BadRequest, "argument %d %s", i, why).Fix("pass it on stdin or in a file in the workspace")
		}
	}
	for _, pair := range p.Env {
		name, _, ok := strings.Cut(pair, "=")
		switch why := unfit(pair); {
		case !ok || name == "":
			return problem.Invalid(BadRequest, "the variable %.40q has no value", pair).
				Fix("write NAME=VALUE; nothing is inherited, and the value goes on the record")
		case why != "":
			return problem.Invalid(BadRequest, "the variable %.40q %s", name, why).Fix("pass it on stdin or in a file in the workspace")
		case strings.HasPrefix(name, "BAILEY_"):
			return problem.Invalid(BadRequest, "the variable %.40q is reserved", name).Fix("use a name that does not start with BAILEY_")
		}
	}
	if p.Capsule != nil {
		return p.Capsule.Validate()
	}
	if p.Lex != nil {
		return validateLex(*p.Lex)
	}
	return nil
}

func unfit(text string) string {
	switch {
	case len(text) > MaxArgSize:
		return "is over " + manifest.Bytes(MaxArgSize).String()
	case strings.ContainsRune(text, 0):
		return "holds a NUL byte"
	case strings.ToValidUTF8(text, "") != text:
		return "is not UTF-8"
	}
	return ""
}

// RequestDigest is what both verdicts are given over: the request's subject,
// which names tenant and run, and the hash of its bytes as they were stored.
func RequestDigest(key Key, body digest.Digest) digest.Digest {
	return digest.Of([]byte("bailey.request.v1\x00"+key.RequestSubject()+"\x00"), body[:])
}

// IsRequest reports whether data is that of a run.requested event, well formed or not.
func IsRequest(data Data) bool { return TypeOf(data) == TypeOf(RunRequested{}) }
