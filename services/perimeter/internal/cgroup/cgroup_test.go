package cgroup

import (
	"os"
	"testing"

	"github.com/moby/sys/mountinfo"

	"github.com/bailey-runtime/bailey/schemas/manifest"
)

func TestOwnDir(t *testing.T) {
	mounts := []*mountinfo.Info{
		{FSType: "cgroup", VFSOptions: "rw,cpuset", Root: "/", Mountpoint: "/cg/cpuset"},
		{FSType: "cgroup", VFSOptions: "rw,cpu,cpuacct", Root: "/", Mountpoint: "/cg/cpu"},
		{FSType: "cgroup", VFSOptions: "rw,memory", Root: "/docker/1", Mountpoint: "/cg/memory"},
		{FSType: "cgroup2", VFSOptions: "rw", Root: "/", Mountpoint: "/cg/unified"},
	}
	for _, c := range []struct {
		membership string
		controller Controller
		want       string
	}{
		{"3:cpuset:/a\n2:cpu,cpuacct:/b\n0::/c\n", CPU, "/cg/cpu/b"},
		{"2:cpu,cpuacct:/b\n0::/c:d\n", "", "/cg/unified/c:d"},
		{"4:memory:/docker/1/job\n", Memory, "/cg/memory/job"},
		{"4:memory:/docker/2\n", Memory, ""},
		{"0::/../outside\n", "", ""},
		{"5:pids:/\n0::/\n", Pids, ""},
	} {
		if got, _ := ownDir(c.membership, mounts, c.controller); got != c.want {
			t.Errorf("%q in %q: %q, want %q", c.controller, c.membership, got, c.want)
		}
	}
}

func TestBandwidth(t *testing.T) {
	for cpus, want := range map[manifest.CPUs]string{1: "1000/1000000", 10: "1000/100000", 2500: "250000/100000"} {
		if quota, period := bandwidth(cpus); quota+"/"+period != want {
			t.Errorf("%d: %s/%s, want %s", cpus, quota, period, want)
		}
	}
}

func TestRemoveLeavesOthersAlone(t *testing.T) {
	foreign := t.TempDir()
	err := Remove(t.Context(), []string{foreign})
	if _, gone := os.Stat(foreign); err == nil || gone != nil {
		t.Errorf("Remove: %v; afterwards: %v", err, gone)
	}
}
