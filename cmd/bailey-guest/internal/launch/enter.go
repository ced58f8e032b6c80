package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A launcher's own command line and environment, and the capabilities with which it confines itself.
var (
	launcherArgv   = []string{"bailey-guest", Command}
	launcherEnv    = []string{"GOMAXPROCS=1"}
	launcherPowers = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP}
)

// birth is how a launcher starts: from which file, with which descriptors, and in which cgroup, if any.
type birth struct {
	path   string
	fds    []uintptr
	cgroup *os.File
}

func (b birth) forkExec(attr syscall.SysProcAttr) (pid int, err error) {
	if attr.Setsid = true; b.cgroup != nil {
		attr.UseCgroupFD, attr.CgroupFD = true, int(b.cgroup.Fd())
	}
	return syscall.ForkExec(b.path, launcherArgv, &syscall.ProcAttr{Env: launcherEnv, Files: b.fds, Sys: &attr})
}

// enter starts a launcher as the program's user.
//
// Unless the jail is Direct, that is in a user namespace inside the guest's. From
// there it can trace neither the guest nor its descriptors, it owns none of the box's
// other namespaces, and its processes are counted apart from the guest's threads.
// They are counted for each such namespace, so all launchers share one.
func (s *Starter) enter(b birth) (pid int, err error) {
	id, steps := uintptr(s.jail.ID), &script{}
	ids := []syscall.SysProcIDMap{{ContainerID: s.jail.ID, HostID: 0, Size: 1}}
	nested := syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids}
	switch {
	case s.jail.Emulated:
		// This kernel cannot join a namespace, and counts across them. The guest's real user is not the program's.
		nested.Credential = &syscall.Credential{Uid: uint32(id), Gid: uint32(id), NoSetGroups: true}
		return b.forkExec(nested)
	case s.jail.Direct:
		steps.add(unix.SYS_PRCTL, unix.PR_SET_KEEPCAPS, 1)
		steps.add(unix.SYS_SETGROUPS)
		steps.add(unix.SYS_SETGID, id)
		steps.add(unix.SYS_SETUID, id)
		return b.forkAfter(steps)
	}
	s.founding.Lock()
	defer s.founding.Unlock()
	if s.users != nil {
		steps.add(unix.SYS_SETNS, s.users.Fd(), unix.CLONE_NEWUSER)
		return b.forkAfter(steps)
	}
	nested.AmbientCaps = launcherPowers
	if pid, err = b.forkExec(nested); err != nil {
		return 0, err
	}
	s.users, err = usersOf(pid)
	return pid, err
}

// usersOf opens a new launcher's user namespace. If a limit has killed it already, there is none.
func usersOf(pid int) (*os.File, error) {
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(time.Millisecond) {
		users, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", pid))
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		// A kernel may refuse while the process is still in its exec, or is dead and not yet reaped.
		if !errors.Is(err, fs.ErrPermission) || time.Now().After(deadline) {
			return users, err
		}
	}
}

// forkAfter is forkExec for a child that first takes steps.
func (b birth) forkAfter(steps *script) (pid int, err error) {
	steps.add(unix.SYS_SETSID)
	var sets [2]unix.CapUserData
	for _, power := range launcherPowers {
		sets[0].Permitted |= 1 << power
	}
	sets[0].Inheritable = sets[0].Permitted
	steps.add(unix.SYS_CAPSET, address(steps, &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}), address(steps, &sets))
	for _, power := range launcherPowers {
		steps.add(unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, power)
	}
	// By way of free numbers, so that none is overwritten before it is copied.
	free := max(slices.Max(b.fds)+1, uintptr(len(b.fds)))
	for i, fd := range b.fds {
		steps.add(unix.SYS_DUP3, fd, free+uintptr(i), unix.O_CLOEXEC)
	}
	for i := range uintptr(len(b.fds)) {
		steps.add(unix.SYS_DUP3, free+i, i)
	}
	steps.add(unix.SYS_EXECVE, cString(steps, b.path), cStrings(steps, launcherArgv), cStrings(steps, launcherEnv))
	return steps.fork(b.cgroup)
}

func cString(s *script, text string) uintptr { return address(s, &append([]byte(text), 0)[0]) }

func cStrings(s *script, texts []string) uintptr {
	list := make([]uintptr, len(texts)+1)
	for i, text := range texts {
		list[i] = cString(s, text)
	}
	return address(s, &list[0])
}

// crowded reports whether the cgroup may lack room for the threads of the launchers that are starting.
func (s *Starter) crowded(cgroup *os.File) bool {
	const threads = 8
	if s.jail.Tasks == 0 {
		return false
	}
	current, err := openIn(cgroup, "pids.current", unix.O_RDONLY)
	if err != nil {
		return true
	}
	defer current.Close()
	text := make([]byte, 32)
	n, _ := current.Read(text)
	count, err := strconv.ParseInt(strings.TrimSpace(string(text[:n])), 10, 64)
	return err != nil || count+threads*s.starting.Load() > int64(s.jail.Tasks)
}

func openIn(dir *os.File, name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(int(dir.Fd()), name, flags|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}
