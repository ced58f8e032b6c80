package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAFleetThatLostEveryDiskComesBackFromABackup(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	acme := f.addTenant("acme")
	f.bailey("cluster", "add", "worker", "stolen").exits(0)
	old := acme.detach("echo made >f; echo said")
	acme.bailey("wait", old).exits(0)
	chain := acme.bailey("audit", "export", old).exits(0).stdout
	open := acme.detach("if [ -e saved ]; then echo resumed; else touch saved; bailey-guest checkpoint; echo up; sleep 600; fi")
	acme.logged(open, "up")
	f.bailey("cluster", "backup", "b").exits(0)
	f.bailey("cluster", "backup", "b").exits(2).says("name a new directory")
	f.bailey("cluster", "revoke", "worker", "stolen").exits(0)
	later := f.addTenant("later")

	restore := func(args ...string) result {
		return f.bailey(append([]string{"--output", "json", "cluster", "restore", "b"}, args...)...)
	}
	restore().fails("PRECONDITION_FAILED", "services_running")
	for _, p := range f.running {
		p.kill()
	}
	for i := range f.urls {
		must(t, os.RemoveAll(fmt.Sprint(f.cluster, "/nodes/n", i+1, "/store")))
		f.startNode(fmt.Sprint("n", i+1))
	}
	f.bailey("cluster", "init", "other", "--node", strings.TrimPrefix(f.urls[0], "tls://")).exits(0)
	restore("--dir", "other").fails("PRECONDITION_FAILED", "other_fleet")
	restore().exits(0)
	restore().fails("PRECONDITION_FAILED", "not_empty")
	for _, service := range controlServices {
		f.launch(service + "-1")
	}
	f.serve("worker-w1")

	acme.bailey("wait", open).exits(0)
	acme.bailey("logs", open).prints("up\nresumed\n")
	acme.bailey("audit", "verify", open).exits(0)
	acme.bailey("audit", "verify", old).exits(0)
	acme.bailey("audit", "export", old).prints(chain)
	acme.bailey("logs", old).prints("said\n")
	acme.bailey("diff", old).says("+made")
	later.box("true").exits(0)
	f.as("worker-stolen").bailey("ps").says("uthorization")
}
