package conformance

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/hostroot"
	"github.com/bailey-runtime/bailey/internal/testneed"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// findMarks names the places in a box that hold $1$2. The halves keep it from finding itself.
const findMarks = `for place in /workspace ~ /tmp /dev/shm /etc /usr/bin / /capsule; do grep -qs $1$2 $place/mark && echo $place; done
	env | grep -q $1$2 && echo variable; grep -qs $1$2 /etc/bailey-ca-bundle.pem && echo certificate
	cat /proc/[0-9]*/cmdline | tr '\0' ' ' | grep -q 'subjec[t] mark' && echo process; "$subject" marks; `

// The second box is booted from the first one's spec, while the first is running.
func TestNothingPassesFromOnePooledBoxToTheNext(t *testing.T) {
	everyWalledRung(t, func(t *testing.T, r *rig) {
		left, right := rand.Text(), rand.Text()
		secret := left + right
		specWith := func(secret, script string) box.Spec {
			spec := r.command("/bin/sh", "/capsule/script", left, right)
			spec.Grant = grant.Grant{Filesystem: grant.FilesystemFull, Exec: grant.ExecFull, Network: grant.NetworkAllowlist}
			spec.Env, spec.Trust = append(spec.Env, "MARK="+secret), []byte(secret+"\n")
			spec.Files.Workspace, spec.Files.Home = r.tree(map[string]string{"given": secret}), r.tree(map[string]string{"given": secret})
			spec.Capsule = r.tree(map[string]string{"mark": secret, "script": script})
			return r.located(spec)
		}
		firstSpec := specWith(secret, `for place in /workspace ~ /tmp /dev/shm /etc /usr/bin /; do echo $MARK >$place/mark; done
			"$subject" mark >/tmp/marked & until grep -qs keyring /tmp/marked; do :; done; `+findMarks+`echo ready; wait`)
		spares, rung := r.newPool(), sparesOnly{r.Rung.(box.Poolable)}
		draw := func(spec box.Spec) *running {
			b := &running{rig: r}
			var err error
			b.Box, err = spares.Start(t.Context(), rung, spec, box.Ports{
				Stdout: &b.stdout, Stderr: &b.stderr, Network: func(ctx context.Context, _ io.ReadWriter) { <-ctx.Done() },
			})
			r.must(err)
			t.Cleanup(func() { r.must(b.Destroy()) })
			return b
		}

		r.must(spares.Stock(t.Context(), rung, firstSpec))
		first := draw(firstSpec).await("ready").said(`/workspace /bailey/home /tmp /dev/shm /etc /usr/bin / /capsule variable certificate process
			shm=ok sem=ok msg=ok abstract=ok keyring false ready`)
		r.must(spares.Stock(t.Context(), rung, firstSpec))
		// Only root may read a guest's memory, and a machine's is too large to search.
		searchable := os.Geteuid() == 0 && r.kernel != machineKernel
		if searchable && (!inFiles(r.config.Dir, secret) || !inMemory(secret)) {
			t.Error("the search does not find what a running box holds")
		}
		r.must(first.Destroy())
		if searchable && (inFiles(r.config.Dir, secret) || inMemory(left)) {
			t.Error("the waiting spare holds something of the run before it")
		}
		draw(specWith("other", findMarks+`cat given ~/given`)).prints(`shm=ENOENT sem=ENOENT msg=ENOENT abstract=ECONNREFUSED keyring false otherother`)
	})
}

func inFiles(dir, text string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			found = found || bytes.Contains(content, []byte(text))
		}
		return nil
	})
	return found
}

// inMemory searches the start of each writable mapping of the test's boxes, and their own certificates.
func inMemory(text string) bool {
	return slices.ContainsFunc(processesUnder(os.Getpid()), func(pid int) bool {
		dir := fmt.Sprint("/proc/", pid)
		bundle, _ := os.ReadFile(dir + "/root/etc/bailey-ca-bundle.pem")
		maps, _ := os.ReadFile(dir + "/maps")
		memory, err := os.Open(dir + "/mem")
		if err != nil {
			return false
		}
		defer memory.Close()
		return bytes.Contains(bundle, []byte(text)) || slices.ContainsFunc(strings.Split(string(maps), "\n"), func(line string) bool {
			var from, to int64
			if _, err := fmt.Sscanf(line, "%x-%x rw", &from, &to); err != nil {
				return false
			}
			content := make([]byte, min(to-from, 16<<20))
			n, _ := memory.ReadAt(content, from)
			return bytes.Contains(content[:n], []byte(text))
		})
	})
}

// spoils requires that a spare for spec is refused after change, and leaves nothing.
func (r *rig) spoils(what string, spec box.Spec, change func() error) {
	r.Helper()
	rung := r.Rung.(box.Poolable)
	blank, _, _ := rung.Blank(spec)
	spare, err := rung.Boot(r.Context(), blank)
	r.must(err)
	r.must(change())
	started, err := spare.Start(r.Context(), spec, box.Ports{})
	if err == nil {
		r.must(started.Destroy())
	}
	if !errors.Is(err, box.ErrSpoilt) {
		r.Errorf("after %s: %v", what, err)
	}
}

func TestASpareNeverShowsAStaleHost(t *testing.T) {
	busybox := testneed.Program(t, "busybox")
	everyRungThatShowsTheHost(t, func(t *testing.T, r *rig) {
		spec := r.command("true")
		if _, _, ok := r.Rung.(box.Poolable).Blank(spec); ok {
			t.Error("a box with a mount can be a spare")
		}
		spec.Mounts = nil

		// A directory of the test's stands for the host's system directories, and for its /etc.
		system, err := os.MkdirTemp("/var/tmp", "bailey-system")
		r.must(err)
		defer os.RemoveAll(system)
		r.must(errors.Join(os.Chmod(system, 0o755), os.MkdirAll(system+"/usr/bin", 0o755), os.WriteFile(system+"/old.conf", nil, 0o644)))
		defer func(dirs, etc []string) { hostroot.Dirs, hostroot.Etc = dirs, etc }(hostroot.Dirs, hostroot.Etc)
		hostroot.Dirs, hostroot.Etc = append(slices.Clone(hostroot.Dirs), system+"/usr"), append(slices.Clone(hostroot.Etc), system+"/*.conf")

		r.spoils("a new setting", spec, func() error { return os.WriteFile(system+"/new.conf", nil, 0o644) })
		r.spoils("a replaced setting", spec, func() error { return os.Rename(system+"/new.conf", system+"/old.conf") })

		installed := r.command(system+"/usr/bin/echo", "installed")
		installed.Mounts = nil
		spares, rung := r.newPool(), sparesOnly{r.Rung.(box.Poolable)}
		r.must(spares.Stock(t.Context(), rung, installed))
		r.must(copyFile(busybox, installed.Argv[0]))
		b := &running{rig: r}
		b.Box, err = spares.Start(t.Context(), rung, installed, box.Ports{Stdout: &b.stdout})
		r.must(err)
		r.must(b.prints("installed").Destroy())

		spec.Root = &box.Root{Dir: system + "/usr"}
		r.spoils("an image was collected and made again", spec, func() error {
			return errors.Join(os.Rename(system+"/usr", system+"/collected"), os.Mkdir(system+"/usr", 0o755))
		})
	})
}

func TestASpareThatWasKilledIsSpoilt(t *testing.T) {
	everyRungThatShowsTheHost(t, func(_ *testing.T, r *rig) {
		spec := r.command("true")
		spec.Mounts = nil
		r.spoils("a kill", spec, func() error {
			var info unix.Siginfo
			guests, _ := filepath.Glob("/proc/self/task/*/children")
			for _, list := range guests {
				var pid int
				if text, _ := os.ReadFile(list); len(text) > 0 {
					_, err := fmt.Sscan(string(text), &pid)
					return errors.Join(err, unix.Kill(pid, unix.SIGKILL), unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT, nil))
				}
			}
			return errors.New("the spare has no guest")
		})
	})
}
