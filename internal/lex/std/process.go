package std

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/internal/lex/value"
)

// child is a spawned process. Only starting one is governed.
type child struct {
	cmd *exec.Cmd
	// outputs are its stdout and its stderr.
	outputs [2]*bufio.Reader
	waited  bool
}

func processModule() table {
	reading := func(output int) function {
		return f1(func(m machine, handle value.Value) value.Value {
			return option(readLine(m, asChild(m, handle).outputs[output]))
		})
	}
	return table{
		"kill":             f2(kill),
		"read_stderr_line": reading(1),
		"read_stdout_line": reading(0),
		"run":              f2(runProcess).orErr(),
		"spawn":            f3(spawn).orErr(),
		"wait":             f1(wait),
	}
}

// command has an empty input, so that a child never takes the program's own.
func command(m machine, name value.Str, args *value.List) *exec.Cmd {
	var words []string
	for _, arg := range args.Items(m) {
		words = append(words, string(value.As[value.Str](arg)))
	}
	cmd := exec.Command(string(name), words...)
	cmd.Stdin = strings.NewReader("")
	return cmd
}

func start(cmd *exec.Cmd) (*child, error) {
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	stderr, err := cmd.StderrPipe()
	if err != nil {
		stdout.Close()
		return nil, err
	}
	// Something that the child left behind can hold its input open.
	cmd.WaitDelay = time.Second
	return &child{cmd: cmd, outputs: [2]*bufio.Reader{bufio.NewReader(stdout), bufio.NewReader(stderr)}}, cmd.Start()
}

// reap returns how the child ended. To fail or to be signalled is no error.
func (c *child) reap(m machine) *os.ProcessState {
	c.waited = true
	if err := c.cmd.Wait(); c.cmd.ProcessState == nil {
		m.Fail("cannot wait for `%.60s`: %s", c.cmd.Path, cause(err))
	}
	return c.cmd.ProcessState
}

func runProcess(m machine, name value.Str, args *value.List) value.Value {
	c, err := start(command(m, name, args))
	if err != nil {
		return failure("process.run `%s`: %s", name, cause(err))
	}
	var texts [2]string
	ended := make(chan error, len(texts))
	for i, output := range c.outputs {
		go func() {
			var err error
			texts[i], err = readAll(output, maxText)
			ended <- err
		}()
	}
	for range texts {
		if err := <-ended; err != nil {
			// It may have ended already. Reaping it closes the other output.
			_ = c.cmd.Process.Kill()
			c.reap(m)
			return failure("process.run `%s`: cannot read its output: %s", name, cause(err))
		}
	}
	code := c.reap(m).ExitCode()
	payCopy(m, len(texts[0])+len(texts[1]))
	return value.Ok(value.NewRecord(value.Fields{"exit_code": value.Int(code), "stderr": lossy(texts[1]), "stdout": lossy(texts[0])}))
}

func spawn(m machine, name value.Str, args *value.List, options *value.Record) value.Value {
	cmd := command(m, name, args)
	if dir, given := value.AsOption(options.Field("cwd")); given {
		cmd.Dir = string(value.As[value.Str](dir))
	}
	if input, given := value.AsOption(options.Field("stdin")); given {
		cmd.Stdin = strings.NewReader(string(value.As[value.Bytes](input)))
	}
	cmd.Env = cmd.Environ()
	for key, text := range strPairs(m, options.Field("env")) {
		cmd.Env = append(cmd.Env, key+"="+text)
	}
	c, err := start(cmd)
	if err != nil {
		return failure("process.spawn `%s`: %s", name, cause(err))
	}
	return value.Ok(&value.Opaque{Type: "ProcessHandle", Data: c})
}

func asChild(m machine, handle value.Value) *child {
	c := value.AsHandle[*child](handle, "ProcessHandle")
	if c.waited {
		m.Fail("this ProcessHandle is closed: process.wait has ended it")
	}
	return c
}

// kill sends SIGKILL whatever signal is named, as upstream does.
func kill(m machine, handle value.Value, _ value.Str) value.Value {
	if err := asChild(m, handle).cmd.Process.Kill(); err != nil {
		return failure("process.kill: %s", cause(err))
	}
	return done()
}

// wait drops the output that was not read, which would otherwise block the child for ever.
func wait(m machine, handle value.Value) *value.Record {
	c := asChild(m, handle)
	for _, output := range c.outputs {
		go func() { _, _ = io.Copy(io.Discard, output) }()
	}
	state := c.reap(m)
	return value.NewRecord(value.Fields{"code": value.Int(state.ExitCode()), "signaled": value.Bool(!state.Exited())})
}
