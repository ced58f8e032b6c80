package delegate

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

func TestTheWrappedCommandIsTheSameProcess(t *testing.T) {
	command := []string{"sh", "-c", `echo $$ "$0"; grep ^0:: /proc/self/cgroup || true`, "two words"}
	argv := Wrap(command)
	cmd := exec.Command(argv[0], argv[1:]...)
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	said, cgroup, _ := strings.Cut(string(output), "\n")
	if want := fmt.Sprintf("%d two words", cmd.Process.Pid); said != want {
		t.Errorf("%q printed %q, want %q", argv, said, want)
	}
	if wrapped := len(argv) > len(command); wrapped && !strings.Contains(cgroup, "/run-") {
		t.Errorf("%q ran in %s, not in a scope of its own", argv, cgroup)
	}
}
