package e2e

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// hang is how long anything may take before a test calls it stuck. It is no speed target.
const hang = 2 * time.Minute

// ordinaryUID has no account and no privileges.
const ordinaryUID = 54321

// binDir holds copies of the binaries, outside the checkout, that any user can run.
var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "bailey-e2e-bin"); err == nil {
		from := cmp.Or(os.Getenv("BAILEY_BIN"), "../bin")
		err = errors.Join(os.Chmod(binDir, 0o755), exec.Command("install", "-t", binDir, from+"/bailey", from+"/bailey-guest").Run())
	}
	status := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot copy the binaries; run `make build` first:", err)
	} else {
		status = m.Run()
	}
	os.RemoveAll(binDir)
	os.Exit(status)
}

// missing skips for a user, and fails in CI.
func missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal("CI must provide this: " + reason)
	}
	t.Skip(reason)
}

func needRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		missing(t, "this test needs root")
	}
}

func needProgram(t testing.TB, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		missing(t, "this test needs "+name)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hang); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// world is one user with a fresh home directory, and so a daemon of their own.
type world struct {
	t testing.TB
	// dir is the user's home directory, and work the directory that commands run in.
	dir, work, home string
	bin             string
	env             []string
	uid             int
}

func newWorld(t testing.TB, env ...string) *world { return worldOf(t, os.Geteuid(), env...) }

func worldOf(t testing.TB, uid int, env ...string) *world {
	t.Helper()
	dir, err := os.MkdirTemp("", "bailey-e2e")
	must(t, err)
	w := &world{t: t, dir: dir, work: dir + "/work", home: dir + "/.local/state/bailey", bin: binDir, env: env, uid: uid}
	must(t, os.Mkdir(w.work, 0o755))
	w.own(dir)
	t.Cleanup(func() {
		w.env = append(w.env, "BAILEY_SERVER=")
		w.bailey("down")
		log, _ := os.ReadFile(w.home + "/daemon.log")
		review(t, "daemon", string(log))
		if out, err := exec.Command("sh", "-c", `chmod -R u+rwX "$0" && rm -rf "$0"`, dir).CombinedOutput(); err != nil {
			t.Errorf("cannot remove %s: %s", dir, out)
		}
	})
	return w
}

// review fails a test whose daemon or service crashed and was merely restarted,
// and shows the end of the log of one that has failed.
func review(t testing.TB, who, log string) {
	t.Helper()
	for _, crash := range []string{"panic: ", "fatal error: ", "WARNING: DATA RACE"} {
		if _, rest, found := strings.Cut(log, crash); found {
			t.Errorf("the %s: %s%.4000s", who, crash, rest)
		}
	}
	if t.Failed() {
		t.Logf("the %s's log ends:\n%s", who, log[max(len(log)-2000, 0):])
	}
}

// bothUsers runs a test as the current user and, if that is root, as an ordinary one too.
func bothUsers(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	t.Run("root", func(t *testing.T) {
		needRoot(t)
		test(t, newWorld(t))
	})
	t.Run("rootless", func(t *testing.T) { test(t, worldOf(t, ordinary())) })
}

func ordinary() int { return cmp.Or(os.Geteuid(), ordinaryUID) }

func (w *world) own(path string) {
	w.t.Helper()
	if w.uid != os.Geteuid() {
		must(w.t, filepath.WalkDir(path, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Lchown(path, w.uid, w.uid))
		}))
	}
}

// write makes a file, relative to the work directory.
func (w *world) write(name, text string) {
	w.t.Helper()
	w.exec(strings.NewReader(text), "sh", "-c", `mkdir -p "$(dirname "$0")" && cat > "$0"`, name).exits(0)
}

func (w *world) read(name string) string {
	w.t.Helper()
	data, err := os.ReadFile(filepath.Join(w.work, name))
	must(w.t, err)
	return string(data)
}

func (w *world) command(program string, args ...string) *exec.Cmd {
	if program == "bailey" {
		program = filepath.Join(w.bin, program)
	}
	// Not the test's context, which ends before its clean-up runs.
	ctx, cancel := context.WithTimeout(context.Background(), 2*hang)
	time.AfterFunc(2*hang, cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = w.work, time.Second
	cmd.Env = append([]string{
		"HOME=" + w.dir, "PATH=" + w.bin + ":/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
		// So that `doctor` downloads no kernel and boots no machine, unless a test asks.
		"BAILEY_KERNEL=/no/kernel",
		"GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.invalid",
	}, w.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if w.uid != os.Geteuid() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(w.uid), Gid: uint32(w.uid)}
	}
	return cmd
}

// process is a command that may still be running.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr buffer
	done           chan struct{}
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

func (w *world) spawn(cmd *exec.Cmd) *process {
	w.t.Helper()
	p := &process{t: w.t, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	cmd.Stderr = &p.stderr
	must(w.t, cmd.Start())
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // the status is read from ProcessState
	}()
	return p
}

// start runs bailey in the background.
func (w *world) start(stdin io.Reader, args ...string) *process {
	w.t.Helper()
	cmd := w.command("bailey", args...)
	cmd.Stdin = stdin
	p := w.spawn(cmd)
	w.t.Cleanup(p.kill)
	return p
}

// held starts bailey with a stdin that stays open until release is called.
func (w *world) held(args ...string) (p *process, release func()) {
	w.t.Helper()
	reader, writer, err := os.Pipe()
	must(w.t, err)
	defer reader.Close()
	w.t.Cleanup(func() { writer.Close() })
	return w.start(reader, args...), func() { writer.Close() }
}

func (p *process) signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.done
}

func (p *process) printed(text string) {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("%v has printed %q", p.cmd.Args, text), func() bool {
		select {
		case <-p.done:
			p.wait().says(text)
			return true
		default:
			return strings.Contains(p.stdout.String(), text) || strings.Contains(p.stderr.String(), text)
		}
	})
}

func (p *process) wait() result {
	<-p.done
	return result{t: p.t, args: p.cmd.Args, stdout: p.stdout.String(), stderr: p.stderr.String(), state: p.cmd.ProcessState}
}

func (w *world) exec(stdin io.Reader, program string, args ...string) result {
	w.t.Helper()
	cmd := w.command(program, args...)
	cmd.Stdin = stdin
	return w.spawn(cmd).wait()
}

func (w *world) bailey(args ...string) result {
	w.t.Helper()
	return w.exec(nil, "bailey", args...)
}

// sh runs a script on the host, as the user, and requires that it succeed.
func (w *world) sh(script string) result {
	w.t.Helper()
	return w.exec(nil, "sh", "-ec", script).exits(0)
}

// boxed is the arguments that run a script in a box.
func boxed(script string, flags ...string) []string {
	return append(append([]string{"run"}, flags...), "--", "sh", "-c", script)
}

func (w *world) box(script string, flags ...string) result {
	w.t.Helper()
	return w.bailey(boxed(script, flags...)...)
}

func (w *world) detach(script string, flags ...string) (id string) {
	w.t.Helper()
	return strings.TrimSpace(w.box(script, append(flags, "--detach")...).exits(0).stdout)
}

func (w *world) show(run string) runData {
	w.t.Helper()
	return w.bailey("--output", "json", "show", run).exits(0).run()
}

func (w *world) logged(run, text string) {
	w.t.Helper()
	eventually(w.t, fmt.Sprintf("run %s has printed %q", run, text), func() bool { return strings.Contains(w.bailey("logs", run).stdout, text) })
}

func (w *world) daemonPID() int {
	w.t.Helper()
	text, err := os.ReadFile(w.home + "/daemon.lock")
	must(w.t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	must(w.t, err)
	return pid
}

func (w *world) killDaemon() {
	w.t.Helper()
	pid := w.daemonPID()
	must(w.t, syscall.Kill(pid, syscall.SIGKILL))
	eventually(w.t, "the daemon is dead", func() bool { return !alive(pid) })
}

func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !bytes.Contains(stat, []byte(") Z "))
}

// marker is a number of seconds for `sleep` that no other test uses, so that
// a box's processes can be found from the host.
func marker() string { return fmt.Sprintf("9%09d", time.Now().UnixNano()%1e9) }

func processesWith(text string) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); bytes.Contains(line, []byte(text)) {
			pid, _ := strconv.Atoi(strings.Split(path, "/")[2])
			pids = append(pids, pid)
		}
	}
	return pids
}
