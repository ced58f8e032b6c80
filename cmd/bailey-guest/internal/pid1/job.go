package pid1

import (
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/launch"
	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/pty"
	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/proctree"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// hangUpGrace is how long a session has between SIGHUP and SIGKILL.
const hangUpGrace = time.Second

var signals = map[visit.Signal]unix.Signal{
	visit.Interrupt: unix.SIGINT, visit.Terminate: unix.SIGTERM, visit.Quit: unix.SIGQUIT, visit.HangUp: unix.SIGHUP, visit.Kill: unix.SIGKILL,
}

// job is the entry program or a visit: a session, and its streams.
type job struct {
	program  wire.Program
	launcher *launch.Launcher
	exited   chan uint8
	// To close input is to end it.
	input   io.WriteCloser
	outputs map[wire.Purpose]*output
	// terminal is nil for a job on pipes.
	terminal *pty.Terminal
}

// newJob makes the process, which waits for run.
func (p *program) newJob(program wire.Program, stdout, stderr io.Writer, first bool) (_ *job, err error) {
	program.Env = p.mendEnv(program.Env)
	j := &job{program: program, exited: make(chan uint8, 1), outputs: map[wire.Purpose]*output{}}
	var stdio launch.Stdio
	if program.Terminal == nil {
		err = j.openPipes(&stdio, stdout, stderr)
	} else if j.terminal, stdio, err = pty.Open(p.terminals, *program.Terminal); err == nil {
		j.input, j.outputs[wire.Stdout] = j.terminal, newOutput(j.terminal.Master, stdout, j.terminal.Discard)
	}
	theirs := boot.Files(append(stdio.Files[:], stdio.Lookout))
	defer theirs.Close()
	if err == nil {
		j.launcher, err = p.reaper.adopt(func() (*launch.Launcher, error) { return p.starter.Fork(stdio, first) }, j.exited)
	}
	if err != nil {
		j.flush()
		j.release()
		return nil, err
	}
	if j.terminal != nil {
		j.terminal.Serve(j.launcher.PID)
	}
	return j, nil
}

// openPipes gives pipes because, unlike sockets, those can be opened again as /dev/stdout.
func (j *job) openPipes(stdio *launch.Stdio, stdout, stderr io.Writer) (err error) {
	var ours *os.File
	if stdio.Files[0], ours, err = os.Pipe(); err != nil {
		return err
	}
	j.input = ours
	for i, purpose := range []wire.Purpose{wire.Stdout, wire.Stderr} {
		pipe, theirs, err := os.Pipe()
		if err != nil {
			return err
		}
		stdio.Files[i+1] = theirs
		j.outputs[purpose] = newOutput(pipe, []io.Writer{stdout, stderr}[i], func() {
			_, _ = io.Copy(io.Discard, pipe) // It ends with the last writer.
			pipe.Close()
		})
	}
	return nil
}

func (j *job) run() error { return j.launcher.Become(j.program) }

// flush delivers the output so far, and drops all that comes later.
func (j *job) flush() {
	for _, out := range j.outputs {
		out.flush()
	}
}

// release gives up the job's input.
func (j *job) release() {
	if j.terminal != nil {
		j.terminal.Release()
	} else if j.input != nil {
		j.input.Close()
	}
}

func (j *job) steer(how visit.Steer) {
	if how.Window != nil && j.terminal != nil {
		j.terminal.Resize(*how.Window)
	}
	if signal, known := signals[how.Signal]; known {
		_ = unix.Kill(-j.launcher.PID, signal) // The group may have ended.
	}
}

// hangUp returns once all of the session has ended or been killed.
func (j *job) hangUp() {
	members := func() []int { return proctree.Session(os.Getpid(), j.launcher.PID) }
	for _, pid := range members() {
		_, _ = unix.Kill(pid, unix.SIGHUP), unix.Kill(pid, unix.SIGCONT) // It may have ended by itself.
	}
	deadline := time.Now().Add(hangUpGrace)
	for pause := time.Millisecond; len(members()) > 0 && time.Now().Before(deadline); pause *= 2 {
		time.Sleep(min(pause, time.Until(deadline)))
	}
	// A member may fork meanwhile, a zombie stays a member, and a launcher may be yet to become one.
	for killed, more := map[int]bool{}, true; more; {
		more = false
		for _, pid := range append(members(), j.launcher.PID) {
			if !killed[pid] {
				killed[pid], more = true, true
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
	}
}
