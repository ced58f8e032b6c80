package pure

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/fold"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/head"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/link"
)

// call is the box of one call. Only a whole result can make it a success, and never the runner's status.
type call struct {
	box.Box
	files box.Files
	// halted is set once the perimeter has ended the call, and late if the runner never greeted.
	halted, late atomic.Bool
	over         chan struct{}
	end          box.End
}

func (c *Caller) call(ctx context.Context, runner box.Spec, files box.Files, input []byte, stdout io.Writer) (box.Box, error) {
	fromRunner, runnerOut := io.Pipe()
	nonce, frame := request(input)
	complaint := &head.Buffer{Limit: maxKept}
	b, err := c.Rung.Start(ctx, runner, box.Ports{Stdin: bytes.NewReader(frame), Stdout: runnerOut, Stderr: complaint})
	if err != nil {
		return nil, err
	}
	this := &call{Box: b, files: files, over: make(chan struct{})}
	ended := make(chan box.End, 1)
	go func() {
		ended <- b.Wait()
		runnerOut.Close()
	}()
	go func() {
		defer close(this.over)
		heard := this.listen(bufio.NewReader(fromRunner), nonce, c.bootTimeout)
		// A machine never ends by itself.
		if heard.whole {
			b.Kill()
		}
		stop := time.AfterFunc(time.Second, b.Kill)
		fromRunner.Close()
		own := <-ended
		stop.Stop()
		this.end = this.judge(heard, own, string(complaint.Data), c.bootTimeout)
		if heard.whole && stdout != nil && len(heard.output) > 0 {
			if _, err := stdout.Write(heard.output); err != nil {
				this.end = box.End{Kind: box.Died, Problem: problem.Failed(ReasonNoResult, "the tool's output could not be passed on: %v", err)}
			}
		}
	}()
	return this, nil
}

// hearsay is how far an exchange got.
type hearsay struct {
	result
	greeted, whole bool
	noise          []byte
}

func (c *call) listen(from *bufio.Reader, nonce []byte, bootTimeout time.Duration) (heard hearsay) {
	patience := time.AfterFunc(bootTimeout, func() {
		c.late.Store(true)
		c.Box.Kill()
	})
	heard.noise, heard.greeted = skipTo(from, []byte(greeting))
	if patience.Stop(); !heard.greeted {
		return heard
	}
	heard.result, heard.whole = readResult(from, nonce)
	return heard
}

func (c *call) judge(heard hearsay, own box.End, complaint string, bootTimeout time.Duration) box.End {
	unbooted := func(reason problem.Reason, how string) box.End {
		why := problem.Failed(reason, "%s, and said %q", how, link.Quote(complaint+string(heard.noise))).Fix("run `bailey doctor --probe`")
		return box.End{Kind: box.NotStarted, Status: wire.StatusNotExecutable, Problem: why}
	}
	switch {
	case heard.whole:
		return heard.end()
	case c.halted.Load():
		return box.End{Kind: box.Killed, Status: own.Status}
	case c.late.Load():
		return unbooted(box.ReasonBootTimeout, fmt.Sprint("the tool's machine did not boot within ", bootTimeout))
	case own.Problem != nil:
		return own
	case !heard.greeted:
		return unbooted(box.ReasonBootFailed, fmt.Sprintf("the tool's runner ended with status %d before it was ready", own.Status))
	}
	why := problem.Failed(ReasonNoResult, "the tool's runner ended with status %d and no whole result", own.Status).Fix("have the tool return, and not exit or print")
	return box.End{Kind: box.Exited, Status: fold.ExitBailey, Problem: why}
}

// Terminate kills, since a tool has no signals and nothing to save.
func (c *call) Terminate() { c.Kill() }

func (c *call) Kill() {
	c.halted.Store(true)
	c.Box.Kill()
}

func (c *call) Wait() box.End {
	<-c.over
	return c.end
}

func (c *call) Save(context.Context, tree.Sink) (box.Files, error) { return c.files, nil }

func (c *call) Salvage(context.Context, tree.Sink, box.Files, func(string)) (box.Files, error) {
	return c.files, nil
}

func (c *call) Visit(context.Context, box.Visit) (box.End, error) {
	return box.End{}, errors.ErrUnsupported
}
