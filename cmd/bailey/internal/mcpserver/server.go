// Package mcpserver offers one idle run's box to a Model Context Protocol client.
//
// It enforces nothing: every call goes to the run as any client's would, and the
// perimeter holds it to the manifest. It opens no file of the host's.
package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/version"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// Config is a run, and the connection that it lives for.
type Config struct {
	Client *client.Client
	Run    *client.Run
	In     io.Reader
	Out    io.Writer
	// Narrate is told of each event in the run's chain.
	Narrate func(event.Data, client.Status)
}

type server struct {
	Config
	// manifest is the run's as it was admitted.
	manifest manifest.Manifest
	// attempt is the latest box's, and told the latest that the model knows of.
	attempt, told atomic.Uint64
	// ended is closed once final and lost are set.
	ended chan struct{}
	final client.Status
	lost  error
	// checking admits one Lex check at a time, since a check can take much memory.
	checking chan struct{}
}

// Serve answers the client until it leaves or ctx ends, then stops the run and
// returns how it ended. For a run that is refused it writes nothing to Out.
func Serve(ctx context.Context, config Config) (client.Status, error) {
	s := &server{Config: config, ended: make(chan struct{}), checking: make(chan struct{}, 1)}
	s.told.Store(1)
	lasting := context.WithoutCancel(ctx)
	var broken error
	select {
	case status := <-s.follow(lasting):
		s.manifest = status.Run.Manifest()
		broken = s.converse(ctx, status)
	case <-s.ended:
	case <-ctx.Done():
	}
	select {
	case <-s.ended:
	default:
		if err := s.Run.Stop(lasting, false); err != nil {
			return client.Status{}, err
		}
		<-s.ended
	}
	return s.final, cmp.Or(s.lost, broken)
}

// follow watches the run to its end. The channel gets its status once it has passed the gates.
func (s *server) follow(ctx context.Context) <-chan client.Status {
	open := make(chan client.Status, 1)
	go func() {
		defer close(s.ended)
		s.final, s.lost = s.Run.Follow(ctx, client.Watcher{Event: func(data event.Data, status client.Status) {
			s.Narrate(data, status)
			if box, ok := data.(event.BoxStarting); ok {
				s.attempt.Store(uint64(box.Attempt))
			}
			if status.Phase == fold.Running || status.Phase == fold.Queued && !status.Run.Waiting.Probing {
				select {
				case open <- status:
				default:
				}
			}
		}})
	}()
	return open
}

func (s *server) converse(ctx context.Context, status client.Status) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	sdk := mcp.NewServer(&mcp.Implementation{Name: "bailey", Title: "Bailey", Version: version.String()}, &mcp.ServerOptions{
		Instructions: instructions(status),
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	for _, t := range s.tools() {
		sdk.AddTool(t.Tool, func(call context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			call, cancel := context.WithCancel(call)
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			return s.render(t.call(call, request.Params.Arguments))
		})
	}
	done := make(chan error, 1)
	go func() { done <- sdk.Run(ctx, transport(s.In, s.Out)) }()
	// The SDK waits for its writes, which a client that has stopped reading never lets end.
	select {
	case err := <-done:
		if ctx.Err() == nil && !errors.Is(err, errGone) {
			return err
		}
	case <-ctx.Done():
	}
	return nil
}
