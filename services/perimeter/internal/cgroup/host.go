// Package cgroup gives a box's program its limits, on cgroup version 1 or 2.
//
// The guest stays outside those limits, so that it can still report a program
// that has used them up. The version 1 freezer is not used, because what it
// has frozen cannot be killed, and boxes must die with their perimeter.
package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/host"
)

// Controller is one of the kernel's resource controllers.
type Controller string

// The controllers that a box uses.
const (
	Memory Controller = "memory"
	CPU    Controller = "cpu"
	Pids   Controller = "pids"
)

var controllers = []Controller{Memory, CPU, Pids}

// Every cgroup that Bailey makes has a name with this prefix.
const (
	prefix        = "bailey-"
	perimeterLeaf = prefix + "perimeter"
)

// Host is where this process may make cgroups. The zero value may make none.
type Host struct {
	// v1 holds this process's own cgroup in each hierarchy that it can write.
	v1 map[Controller]string
	// v2 is the parent of boxes in the unified hierarchy, and enabled is what it gives them.
	v2      string
	enabled []Controller
}

// Discover finds where boxes can go. If the process is alone in its version 2
// cgroup it moves into a child, since a cgroup that holds processes cannot pass
// controllers down.
func Discover(mounts []*mountinfo.Info) Host {
	membership, _ := os.ReadFile("/proc/self/cgroup") // Without it, no limit is offered.
	h := Host{v1: map[Controller]string{}}
	for _, controller := range controllers {
		if dir, _ := ownDir(string(membership), mounts, controller); writable(dir) {
			h.v1[controller] = dir
		}
	}
	if own, top := ownDir(string(membership), mounts, ""); own != "" {
		h.v2 = unifiedParent(own, top)
		h.enabled = listed(h.v2, "cgroup.subtree_control")
	}
	return h
}

// ownDir returns this process's cgroup, and the top of its hierarchy, for a
// version 1 controller or, given none, for version 2.
func ownDir(membership string, mounts []*mountinfo.Info, controller Controller) (dir, top string) {
	has := func(list string) bool { return slices.Contains(strings.Split(list, ","), string(controller)) }
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) != 3 || !has(fields[1]) || strings.HasPrefix(fields[2], "/..") {
			continue
		}
		for _, mount := range mounts {
			matches := controller == "" && mount.FSType == "cgroup2" || mount.FSType == "cgroup" && has(mount.VFSOptions)
			if below, err := filepath.Rel(mount.Root, fields[2]); matches && err == nil && filepath.IsLocal(below) {
				return filepath.Join(mount.Mountpoint, below), mount.Mountpoint
			}
		}
	}
	return "", ""
}

// unifiedParent prefers the process's own cgroup. If others share that, it takes
// the nearest one above that already passes controllers down, and changes nothing in it.
func unifiedParent(own, top string) string {
	if filepath.Base(own) == perimeterLeaf {
		own = filepath.Dir(own)
	}
	if !writable(own) {
		return ""
	}
	if enable(own) == nil {
		return own
	}
	for dir := own; dir != top && writable(filepath.Dir(dir)); {
		if dir = filepath.Dir(dir); len(listed(dir, "cgroup.subtree_control")) > 0 {
			return dir
		}
	}
	return own // It can still freeze.
}

// enable passes down the controllers that the process's own cgroup has.
func enable(own string) error {
	available := listed(own, "cgroup.controllers")
	if slices.Equal(available, listed(own, "cgroup.subtree_control")) {
		return nil
	}
	// Only the root has no type, and only the root may have both processes and controlled children.
	if unix.Access(own+"/cgroup.type", unix.F_OK) == nil {
		self := strconv.Itoa(os.Getpid())
		if slices.ContainsFunc(strings.Fields(read(own, "cgroup.procs")), func(pid string) bool { return pid != self }) {
			return errors.New("other processes share the cgroup")
		}
		leaf := filepath.Join(own, perimeterLeaf)
		if err := errors.Join(os.MkdirAll(leaf, 0o755), write(leaf, "cgroup.procs", self)); err != nil {
			return err
		}
	}
	return passDown(own, available)
}

func passDown(dir string, wanted []Controller) error {
	var change strings.Builder
	for _, controller := range wanted {
		fmt.Fprintf(&change, "+%s ", controller)
	}
	if change.Len() == 0 {
		return nil
	}
	return write(dir, "cgroup.subtree_control", change.String())
}

// Method says how a controller's limit would be enforced. It is empty if it cannot be.
func (h Host) Method(controller Controller) host.Method {
	switch {
	case slices.Contains(h.enabled, controller):
		return host.CgroupV2
	case h.v1[controller] != "":
		return host.CgroupV1
	default:
		return ""
	}
}

// Unified reports whether boxes get any controller from version 2.
func (h Host) Unified() bool { return len(h.enabled) > 0 }

func listed(dir, file string) []Controller {
	if dir == "" {
		return nil
	}
	names := strings.Fields(read(dir, file))
	return slices.DeleteFunc(slices.Clone(controllers), func(c Controller) bool { return !slices.Contains(names, string(c)) })
}

func writable(dir string) bool {
	return dir != "" && unix.Access(dir, unix.W_OK) == nil && unix.Access(dir+"/cgroup.procs", unix.W_OK) == nil
}

// read returns nothing for a file that cannot be read.
func read(dir, file string) string {
	text, _ := os.ReadFile(filepath.Join(dir, file))
	return string(text)
}

func write(dir, file, text string) error {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
