package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestThePythonVerifierAgreesWithBailey(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3"
	if exec.Command(python, "-c", "import cryptography").Run() != nil {
		missing(t, "this test needs Debian's python3-cryptography")
	}
	script, err := filepath.Abs("../examples/verify/verify.py")
	must(t, err)
	w := newWorld(t)
	verify := func(export, key string) result {
		w.write("export", export)
		if key == "" {
			return w.exec(nil, python, script, "export")
		}
		return w.exec(nil, python, script, "export", "--key", key)
	}

	w.box("echo hello").exits(0)
	export := w.bailey("audit", "export", "last").exits(0).stdout
	lines := entries(t, export)
	key, _, _ := strings.Cut(lines[len(lines)-1].Seal, " ")
	verify(export, key).exits(0).says("verified: ", "proof verified")
	verify(export, "").exits(0).says("unauthenticated: ")
	verify(strings.Replace(export, "echo hello", "echo jello", 1), key).exits(8).says("broken: ")

	text, err := os.ReadFile("../docs/vectors/v1.json")
	must(t, err)
	vectors := parse[struct {
		Key     string
		Exports []struct{ Name, Verdict, Export string }
	}](t, string(text))
	for _, vector := range vectors.Exports {
		if got := verify(vector.Export, vectors.Key); !strings.HasPrefix(got.stdout+got.stderr, vector.Verdict+": ") {
			t.Errorf("%s: want %s from %s", vector.Name, vector.Verdict, got)
		}
	}
}
