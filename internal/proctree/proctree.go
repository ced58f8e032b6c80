// Package proctree finds the descendants of a process through /proc.
package proctree

import (
	"bytes"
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

// Threads lists the threads of a process. It is empty if the process is gone.
func Threads(pid int) []int { return numberedEntries("/proc/" + strconv.Itoa(pid) + "/task") }

// ThreadDir is a thread's directory in /proc.
func ThreadDir(pid, tid int) string {
	return "/proc/" + strconv.Itoa(pid) + "/task/" + strconv.Itoa(tid)
}

// State is the letter that ps shows for a thread, or 'X' if it is gone.
func State(pid, tid int) byte {
	state, _ := stat(pid, tid)
	return state
}

func stat(pid, tid int) (state byte, parent int) {
	line, _ := os.ReadFile(ThreadDir(pid, tid) + "/stat")
	// The process chooses its name, which ends at the last parenthesis.
	fields := strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
	if len(fields) < 2 {
		return 'X', 0
	}
	parent, _ = strconv.Atoi(fields[1])
	return fields[0][0], parent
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
		_, parent := stat(pid, pid)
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
