package conformance

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bailey-runtime/bailey/internal/testneed"
)

// The suite passes these to the copies of itself that it starts.
const (
	binVariable  = "BAILEY_TEST_BIN"
	roleVariable = "BAILEY_TEST_ROLE"
)

// unprivilegedID is a user and group with no account.
const unprivilegedID = 54321

// bin holds bailey-guest, the subject program and this suite, for any user to run.
var bin = os.Getenv(binVariable)

// rerun says that another run of the suite started this one.
var rerun = bin != ""

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		exitOn(roles[role](os.Args[1:]))
		return
	}
	if !rerun {
		var err error
		bin, err = os.MkdirTemp("", "bailey-bin")
		exitOn(err)
		defer os.RemoveAll(bin)
		exitOn(buildPrograms())
	}
	m.Run()
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildPrograms() error {
	build := exec.Command("go", "build", "-buildvcs=false", "-o", bin, "github.com/bailey-runtime/bailey/cmd/bailey-guest", "./testdata/subject")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return errors.Join(build.Run(), copyFile("/proc/self/exe", suite()),
		os.Chmod(bin, 0o755), os.Chmod(guest(), 0o755), os.Chmod(subject(), 0o755))
}

func guest() string   { return filepath.Join(bin, "bailey-guest") }
func subject() string { return filepath.Join(bin, "subject") }
func suite() string   { return filepath.Join(bin, "suite") }

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	// A child forked meanwhile would keep the copy from being executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Chmod(0o755), target.Close())
}

// again prepares another run of the suite.
func again(t testing.TB, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), suite(), args...)
	cmd.Dir, cmd.Env = "/", append(os.Environ(), binVariable+"="+bin)
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	return cmd
}

// passes runs a copy of the suite, and requires that the named test passed in it.
func passes(t *testing.T, cmd *exec.Cmd, name string) {
	t.Helper()
	cmd.Args = append(cmd.Args, "-test.v")
	output, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: "+name+" ") {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestUnprivileged(t *testing.T) {
	if rerun || os.Getenv(rungsVariable) != "" {
		return
	}
	testneed.Root(t)
	t.Parallel()
	cmd := again(t)
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: unprivilegedID, Gid: unprivilegedID}
	passes(t, cmd, "TestFilesystemLevels")
}

// claimsVariable is DIR/NAME. Copies of the suite, each with its own NAME, share the tests out through DIR.
const claimsVariable = "BAILEY_TEST_CLAIMS"

// claim reports whether this copy is the first to come to a test.
func claim(t testing.TB) bool {
	dir, mine := filepath.Split(os.Getenv(claimsVariable))
	if dir == "" {
		return true
	}
	link := filepath.Join(dir, strings.ReplaceAll(t.Name(), "/", "."))
	_ = os.Symlink(mine, link) // It fails if it is taken.
	owner, err := os.Readlink(link)
	if err != nil {
		t.Fatal(err)
	}
	return owner == mine
}
