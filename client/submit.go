package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"time"
	"unicode/utf8"

	"github.com/bailey-runtime/bailey/internal/blob"
	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/lexicon"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// publishLimit is how long a request is tried while the bus is away.
const publishLimit = 30 * time.Second

// Job is a run to ask for.
type Job struct {
	// ID is random if empty. Submitting an id again starts nothing new.
	ID       event.RunID
	Manifest manifest.Manifest
	Argv     []string
	// Lex is a program to run in place of Argv; see LoadLex. Its sources go on
	// the record, packed if the request would otherwise be too large.
	Lex *lexicon.Invocation
	// Capsule is a signed package to run in place of either. Manifest is then the
	// most that it may have, and lists who may have signed it; see Trust. A
	// Verbatim job with no program at all repeats the capsule of From.
	Capsule *Capsule
	// Idle runs no program. The box stays open for Exec and the like, until it is stopped or its budget ends.
	Idle bool
	// Terminal gives Argv a terminal of this size; see Resize. All of its output is stdout.
	Terminal *visit.Window
	// Tethered stops the run a few seconds after this client has closed or died.
	Tethered bool
	// Env holds NAME=VALUE pairs. They go on the record.
	Env []string
	// Getenv is os.Getenv if nil. On the local daemon, a secret of the manifest
	// that is well known and not stored is read from it, for this run only.
	Getenv func(name string) string

	// Trace is the trace that the run's events join; see event.ParseTrace. Without one they start their own.
	Trace event.Trace

	// Verbatim says that Argv is the whole command, to follow no image's entry point.
	Verbatim bool
	// imageDigest is set by Pin.
	imageDigest digest.Digest
	// tools are set by Pin.
	tools []event.ToolPin

	// Dir is copied into /workspace.
	Dir string
	// Include holds patterns for files of Dir that go in although they look
	// like credentials or are ignored.
	Include []string
	// Progress, if set, is told how much of Dir has been read.
	Progress func(done, total int64)
	// From, in place of Dir, starts with the last checkpoint of a run that has ended.
	From *Status
	// SameCapsules takes each tool's capsule as From had it, and reads no file for it.
	SameCapsules bool

	// Stdin is sent to the program while Follow runs. It implies Attach.
	Stdin io.Reader
	// Attach holds the run's output for Follow from the very start: the box
	// waits rather than let any be dropped. Call Follow, or close the client.
	Attach bool
}

// Submit uploads the job's files and asks for the run. It returns once the
// request is durable. A refusal comes later, as the run's outcome.
func (c *Client) Submit(ctx context.Context, job Job) (*Run, error) {
	run := c.Run(cmp.Or(job.ID, event.NewRunID()))
	run.trace = job.Trace
	if err := c.notForReaders("start a run"); err != nil {
		return nil, err
	}
	if _, err := job.Pin(ctx, nil); err != nil {
		return nil, err
	}
	request, err := job.request()
	if err = cmp.Or(err, run.key.Validate()); err != nil {
		return nil, err
	}
	loans, err := run.findSecrets(ctx, job)
	if err != nil {
		return nil, err
	}
	var options blob.WriterOptions
	if c.reserve != nil {
		if err := c.reserve.Room(0); err != nil {
			return nil, err
		}
		options.Room = c.reserve.Room
	}
	if c.member == nil && c.tenant != event.LocalTenant && (job.Dir != "" || job.From != nil || job.Capsule != nil || len(job.tools) > 0) {
		// Only a tenant's first run needs this. Without the right to, the upload says what is missing.
		_ = blob.Ensure(ctx, c.bus.JS, string(c.tenant))
	}
	writer := c.blobs.NewWriter(options)
	// The writer shields the blobs from gc until the request does.
	defer writer.Close(context.WithoutCancel(ctx))
	if job.From != nil {
		if err := c.holdEarlier(ctx, *job.From, request, writer); err != nil {
			return nil, err
		}
	}
	if job.Capsule != nil {
		if request.Program.Capsule, err = job.Capsule.upload(ctx, writer); err == nil {
			err = writer.Flush(ctx)
		}
	}
	if job.Dir != "" && err == nil {
		request.Workspace.Files.Workspace, run.Upload, err = c.upload(ctx, job, writer)
	}
	if err != nil {
		return nil, c.explain(err)
	}
	release, err := c.uploadTools(ctx, &request, options)
	defer release()
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	if run.stdin = job.Stdin; job.Attach || job.Stdin != nil {
		if err := run.attach(); err != nil {
			return nil, c.explain(err)
		}
	}
	if job.Tethered {
		// It ends with the connection.
		if _, err := c.bus.Attach(run.key.Tether(), func() uint64 { return 0 }); err != nil {
			return nil, c.explain(err)
		}
	}
	// Not to be cancelled: the caller must learn of a run that may exist.
	if err := run.lend(loans, func() error { return run.ask(context.WithoutCancel(ctx), request) }); err != nil {
		run.detach()
		return nil, err
	}
	run.requested = true
	return run, nil
}

func (job Job) program() event.Program {
	return event.Program{Argv: job.Argv, Lex: job.Lex, Capsule: job.capsule(), Idle: job.Idle, Terminal: job.Terminal, Env: job.Env}
}

func (job Job) request() (request event.RunRequested, err error) {
	request = event.RunRequested{Manifest: job.Manifest, Program: job.program(), ImageDigest: job.imageDigest, Tools: job.tools, Tethered: job.Tethered}
	if job.Stdin != nil {
		request.Stdin = event.StdinAttached
	}
	switch from := job.From; {
	case job.Dir != "" && from != nil:
		return request, problem.Invalid(event.BadRequest, "a run cannot start from both a directory and another run").
			Fix("leave out --workspace or --from")
	case job.Dir != "" && job.Manifest.Grant.Filesystem == grant.FilesystemNone:
		return request, problem.Invalid(event.BadRequest, "the run has a workspace, but its filesystem level is None").
			Fix("leave out --workspace, or grant filesystem ReadOnly or ReadWrite")
	case job.Dir != "":
		if request.Workspace.Origin, err = filepath.Abs(job.Dir); err != nil {
			return request, err
		}
		if !utf8.ValidString(request.Workspace.Origin) {
			request.Workspace.Origin = "" // JSON would change it into the name of something else
		}
	case from != nil && !from.Ended():
		return request, stillOpen(*from)
	case from != nil:
		request.Workspace = event.Workspace{
			Files: from.Run.Files, Origin: from.Run.Request.Workspace.Origin, From: from.RunID, Bases: from.bases(),
		}
	}
	if err := cmp.Or(request.Validate(), job.Manifest.CheckRunnable()); err != nil || job.Lex == nil {
		return request, err
	}
	return fitLex(request)
}

// ask publishes a client's event. To repeat it is harmless: the first wins.
func (r *Run) ask(ctx context.Context, data event.Data) error {
	msg, err := bus.ClientEvent(event.About{Key: r.key, Trace: r.trace}, data)
	if err = cmp.Or(r.c.notForReaders("change a run"), err); err != nil {
		return err
	}
	if len(msg.Data) > event.MaxRequestSize {
		return problem.Invalid(event.BadRequest, "the request is %d bytes, and the limit is %s", len(msg.Data), manifest.Bytes(event.MaxRequestSize)).
			Fix("move long arguments and variables into files in the workspace")
	}
	ctx, cancel := context.WithTimeout(ctx, publishLimit)
	defer cancel()
	err = r.c.explain(bus.Retry(ctx, func() error {
		_, err := r.c.bus.Publish(ctx, msg)
		return err
	}))
	if errors.Is(err, context.DeadlineExceeded) {
		return problem.Failed("bus_unreachable", "the bus did not acknowledge the request for run %s: %v", r.key.Run, err).
			Fix("check the server and this credential's permissions; `bailey ps` shows whether the request arrived")
	}
	return err
}
