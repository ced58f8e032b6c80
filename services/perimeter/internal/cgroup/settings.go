package cgroup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// setting is a value for one file of a cgroup.
type setting struct {
	file, value string
	// swap marks a file that a kernel without swap accounting lacks.
	swap bool
}

func settingsV1(controller Controller, limits manifest.Resources) []setting {
	switch controller {
	case Memory:
		size := strconv.FormatUint(uint64(limits.Memory), 10)
		return []setting{{file: "memory.limit_in_bytes", value: size}, {file: "memory.memsw.limit_in_bytes", value: size, swap: true}}
	case CPU:
		quota, period := bandwidth(limits.CPUs)
		return []setting{{file: "cpu.cfs_period_us", value: period}, {file: "cpu.cfs_quota_us", value: quota}}
	default:
		return []setting{{file: "pids.max", value: pidsMax(limits)}}
	}
}

func settingsV2(controller Controller, limits manifest.Resources) []setting {
	switch controller {
	case Memory:
		size := strconv.FormatUint(uint64(limits.Memory), 10)
		return []setting{{file: "memory.max", value: size}, {file: "memory.swap.max", value: "0", swap: true}}
	case CPU:
		quota, period := bandwidth(limits.CPUs)
		return []setting{{file: "cpu.max", value: quota + " " + period}}
	default:
		return nil // The launcher sets it.
	}
}

// UnifiedFiles gives the version 2 files that set memory and CPU limits, for a kernel with no swap.
func UnifiedFiles(limits manifest.Resources) map[string]string {
	files := map[string]string{}
	for _, s := range append(settingsV2(Memory, limits), settingsV2(CPU, limits)...) {
		if !s.swap {
			files[s.file] = s.value
		}
	}
	return files
}

// bandwidth is in microseconds. The kernel takes no quota under a millisecond,
// so a very small share gets a longer period.
func bandwidth(cpus manifest.CPUs) (quota, period string) {
	length := uint64(100_000)
	if cpus < 10 {
		length = 1_000_000
	}
	return strconv.FormatUint(uint64(cpus)*length/1000, 10), strconv.FormatUint(length, 10)
}

func pidsMax(limits manifest.Resources) string {
	const mostThatLinuxHas = 1 << 22
	return strconv.FormatUint(uint64(min(limits.Pids, mostThatLinuxHas)), 10)
}

// ErrSwapUncounted means that a memory limit would not hold, since a box could spill into swap.
var ErrSwapUncounted = errors.New("the host has swap, and its kernel does not count that for each cgroup")

func apply(dir string, settings []setting) error {
	for _, s := range settings {
		err := write(dir, s.file, s.value)
		if s.swap && errors.Is(err, fs.ErrNotExist) {
			// The first line is a heading.
			if swaps, _ := os.ReadFile("/proc/swaps"); strings.Count(string(swaps), "\n") > 1 {
				return ErrSwapUncounted
			}
			continue
		}
		if err != nil {
			return fmt.Errorf("setting %s to %s: %w", s.file, s.value, err)
		}
	}
	return nil
}

func removeOnceEmpty(ctx context.Context, dir string) error {
	for {
		if err := unix.Rmdir(dir); !errors.Is(err, unix.EBUSY) || ctx.Err() != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}
