package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// BenchmarkIdle weighs boxes that have no program, and the daemon's processor time with them and without.
func BenchmarkIdle(b *testing.B) {
	const boxes = 500
	const memory, crowded, empty = "500 idle boxes, each with its share of the daemon (PSS)", "a daemon with 500 idle boxes", "a daemon with no box"
	needRoot(b)
	w, idle := newWorld(b, fmt.Sprint("BAILEY_MAX_BOXES=", boxes)), newWorld(b)
	idle.box("true").exits(0)
	for range boxes {
		w.openBox()
	}
	daemons := map[string]int{crowded: w.daemonPID(), empty: idle.daemonPID()}
	eventually(b, "every box is up", func() bool { return len(childrenOf(daemons[crowded])) >= boxes })
	time.Sleep(2 * time.Second)
	megabytes, percent := samples{}, samples{}
	for b.Loop() {
		for range 5 {
			began, before := time.Now(), map[string]time.Duration{}
			for name, pid := range daemons {
				before[name] = processorTime(b, pid)
			}
			time.Sleep(3 * time.Second)
			for name, pid := range daemons {
				percent[name] = append(percent[name], 100*float64(processorTime(b, pid)-before[name])/float64(time.Since(began)))
			}
			megabytes[memory] = append(megabytes[memory], float64(pssOfTree(daemons[crowded]))/1e6/boxes)
		}
	}
	megabytes.report(b, "MB", figure{What: memory, AtMost: 10})
	percent.report(b, "% core", figure{What: crowded, AtMost: 1}, figure{What: empty, AtMost: 1})
}

// ofThreads returns one file of each thread of a process.
func ofThreads(pid int, name string) (texts []string) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/%s", pid, name))
	for _, path := range paths {
		if text, err := os.ReadFile(path); err == nil {
			texts = append(texts, string(text))
		}
	}
	return texts
}

func childrenOf(pid int) (children []int) {
	for list := strings.NewReader(strings.Join(ofThreads(pid, "children"), " ")); ; {
		var child int
		if _, err := fmt.Fscan(list, &child); err != nil {
			return children
		}
		children = append(children, child)
	}
}

// processorTime is the scheduler's count, which is finer than the ticks of /proc/PID/stat.
func processorTime(b *testing.B, pid int) (total time.Duration) {
	for _, text := range ofThreads(pid, "schedstat") {
		var ran time.Duration
		_, err := fmt.Sscan(text, &ran)
		must(b, err)
		total += ran
	}
	if total == 0 {
		b.Fatal("this kernel does not count the time of each thread")
	}
	return total
}

// pssOfTree is the bytes of a process and its descendants, with each shared page divided among its users.
func pssOfTree(pid int) (bytes int) {
	rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	_, rest, _ := strings.Cut(string(rollup), "\nPss:")
	_, _ = fmt.Sscan(rest, &bytes) // One that has ended holds nothing.
	bytes <<= 10
	for _, child := range childrenOf(pid) {
		bytes += pssOfTree(child)
	}
	return bytes
}
