package firecracker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/link"
)

const fixInstall = "Put `firecracker` and `jailer` from one release at https://github.com/firecracker-microvm/firecracker/releases on root's PATH, such as in /usr/local/bin."

// answerPatience bounds a program that is only asked about itself.
const answerPatience = 20 * time.Second

var versionLine = lazy.Regexp(`^(Firecracker|Jailer) v([0-9][0-9A-Za-z.+-]{0,63})\s`)

// install is a pair of programs that work together.
type install struct {
	// vmm and jailer are paths with no links in them.
	vmm, jailer string
	vmmBytes    int64
	// stamp changes when either file does.
	stamp   string
	version string
	// libraries are what a dynamically linked VMM needs in its jail.
	libraries []string
}

// install finds the programs, and questions them unless they are the last ones found.
func (m *monitor) install(ctx context.Context) (*install, *problem.Problem) {
	vmm, vmmInfo, gap := locate("firecracker")
	if gap != nil {
		return nil, gap
	}
	jailer, jailerInfo, gap := locate("jailer")
	if gap != nil {
		return nil, gap
	}
	found := &install{vmm: vmm, jailer: jailer, vmmBytes: vmmInfo.Size, stamp: stamp(vmm, vmmInfo) + " " + stamp(jailer, jailerInfo)}
	m.mu.Lock()
	known := m.known
	m.mu.Unlock()
	if known != nil && known.stamp == found.stamp {
		return known, nil
	}
	if err := found.question(ctx); err != nil {
		return nil, problem.Refused(box.ReasonToolMissing, "%s", link.Quote(err.Error())).Fix(fixInstall)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.known = found
	return found, nil
}

func locate(name string) (string, *syscall.Stat_t, *problem.Problem) {
	var info syscall.Stat_t
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = hostbox.RealPath(path)
	}
	if err != nil || syscall.Stat(path, &info) != nil {
		return "", nil, problem.Refused(box.ReasonToolMissing, "`%s` is not on PATH", name).Fix(fixInstall)
	}
	return path, &info, nil
}

func stamp(path string, info *syscall.Stat_t) string {
	return fmt.Sprintf("%q:%d:%d", path, info.Size, info.Ctim.Nano())
}

func (i *install) question(ctx context.Context) (err error) {
	if i.version, err = version(ctx, i.vmm, "Firecracker"); err != nil {
		return err
	}
	jailerVersion, err := version(ctx, i.jailer, "Jailer")
	if err != nil {
		return err
	}
	if jailerVersion != i.version {
		return fmt.Errorf("%s is version %s, but %s is %s", i.vmm, i.version, i.jailer, jailerVersion)
	}
	i.libraries, err = libraries(ctx, i.vmm)
	return err
}

func version(ctx context.Context, path, product string) (string, error) {
	answer, err := ask(ctx, path, "--version")
	if err != nil {
		return "", err
	}
	match := versionLine().FindStringSubmatch(answer)
	if match == nil || match[1] != product {
		return "", fmt.Errorf("%s does not call itself %s: %s", path, product, answer)
	}
	return match[2], nil
}

// ask runs a program with no environment, as it is in the jail.
func ask(ctx context.Context, path string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = []string{}, string(os.PathSeparator), time.Second
	answer, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%s %s: %w: %s", path, args[0], err, exit.Stderr)
	}
	return string(answer), err
}
