// Package proctree finds the descendants of a process through /proc.
package proctree

import (
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Walk visits the descendants of root, each before its children are looked up.
// Processes that start or move meanwhile can be missed.
func Walk(root int, visit func(pid int)) {
	children := listedChildren
	if !kernelListsChildren() {
		children = scannedChildren()
	}
	seen := map[int]bool{}
	for queue := children(root); len(queue) > 0; queue = queue[1:] {
		if pid := queue[0]; !seen[pid] {
			seen[pid] = true
			visit(pid)
			queue = append(queue, children(pid)...)
		}
	}
}

// Signal sends a signal to the descendants of root, parents first.
func Signal(root int, signal unix.Signal) {
	// Listing comes first, since a process that dies gives its children away.
	var pids []int
	Walk(root, func(pid int) { pids = append(pids, pid) })
	for _, pid := range pids {
		_ = unix.Kill(pid, signal) // It may have ended by itself.
	}
}

// Session lists the descendants of root that are in a session.
func Session(root, session int) (members []int) {
	Walk(root, func(pid int) {
		if its, err := unix.Getsid(pid); err == nil && its == session {
			members = append(members, pid)
		}
	})
	return members
}

// Threads lists the threads of a process. It is empty if the process is gone.
func Threads(pid int) []int { return numberedEntries("/proc/" + strconv.Itoa(pid) + "/task") }

// ThreadDir is a thread's directory in /proc.
func ThreadDir(pid, tid int) string {
	return "/proc/" + strconv.Itoa(pid) + "/task/" + strconv.Itoa(tid)
}

// State is the letter that ps shows for a thread.
type State byte

// The states in which a thread does not run.
const (
	Waiting State = 'D'
	Stopped State = 'T'
	Traced  State = 't'
	Zombie  State = 'Z'
	Gone    State = 'X'
)

// Status is what /proc says of a thread.
type Status struct {
	State          State
	Parent, Tracer int
}

// StatusOf reads the status of a thread.
func StatusOf(pid, tid int) Status {
	status := Status{State: Gone}
	text, _ := os.ReadFile(ThreadDir(pid, tid) + "/status")
	// The kernel escapes a newline in the name, which the process chooses.
	for line := range strings.Lines(string(text)) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), ":\t"); key {
		case "State":
			status.State = State(value[0])
		case "PPid":
			status.Parent, _ = strconv.Atoi(value)
		case "TracerPid":
			status.Tracer, _ = strconv.Atoi(value)
			return status
		}
	}
	return status
}

// Alive reports whether any descendant of root has a thread that has not ended.
func Alive(root int) (alive bool) {
	Walk(root, func(pid int) {
		for _, tid := range Threads(pid) {
			state := StatusOf(pid, tid).State
			alive = alive || state != Zombie && state != Gone
		}
	})
	return alive
}

var kernelListsChildren = sync.OnceValue(func() bool {
	return unix.Access("/proc/thread-self/children", unix.F_OK) == nil
})

func listedChildren(pid int) (children []int) {
	for _, tid := range Threads(pid) {
		list, _ := os.ReadFile(ThreadDir(pid, tid) + "/children")
		children = append(children, numbers(strings.Fields(string(list)))...)
	}
	return children
}

func scannedChildren() func(int) []int {
	children := map[int][]int{}
	for _, pid := range numberedEntries("/proc") {
		parent := StatusOf(pid, pid).Parent
		children[parent] = append(children[parent], pid)
	}
	return func(pid int) []int { return children[pid] }
}

func numberedEntries(path string) []int {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	return numbers(names)
}

func numbers(words []string) (found []int) {
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil {
			found = append(found, n)
		}
	}
	return found
}
