package hint_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/cmd/bailey/internal/hint"
	"github.com/bailey-runtime/bailey/internal/testneed"
)

func TestMissingProgram(t *testing.T) {
	for stderr, want := range map[string]string{
		"sh: 1: node: not found\n":                                                  "node",
		"sh: 1: exec: g++: not found\r\n":                                           "g++",
		"bash: line 1: cargo: command not found":                                    "cargo",
		"zsh:1: command not found: uv":                                              "uv",
		"make[2]: pytest: No such file or directory\nmake: *** [all] Error 127":     "pytest",
		"make: pytest: Command not found":                                           "pytest",
		"/usr/bin/env: ‘node’: No such file or directory":                           "node",
		"env: can't execute 'node': No such file or directory":                      "node",
		"bash: ./t: /opt/py/bin/python: bad interpreter: No such file or directory": "/opt/py/bin/python",
		"bash: line 1: /opt/bin/t: cannot execute: required file not found":         "/opt/bin/t",
		`exec: "npm": executable file not found in $PATH`:                           "npm",
		"sh: 1: first: not found\nsh: 2: second: not found\n":                       "second",

		"":                                     "",
		"cat: node: No such file or directory": "",
		"sh: 1: ./build.sh: not found":         "",
		"sh: 1: /opt/../etc/x: not found":      "",
		"sh: 1: --mount-ro: not found":         "",
		"sh: 1: $(reboot): not found":          "",
		"sh: 1: \x1b[2Jnode: not found":        "",
		"sh: 1: " + strings.Repeat("a", hint.MaxProgram+1) + ": not found": "",
		"sh: 1: node: not found\n" + strings.Repeat("x", hint.MaxTail):     "",
	} {
		if got, ok := hint.MissingProgram(stderr); got != want || ok != (want != "") {
			t.Errorf("MissingProgram(%.80q) = %q, %v; want %q", stderr, got, ok, want)
		}
	}
}

func TestMissingProgramReadsTheRealTools(t *testing.T) {
	const absent = "no-such-program"
	for tool, args := range map[string][]string{
		"sh":   {"-c", absent},
		"bash": {"-c", absent},
		"env":  {absent},
		"make": {"-f", "/dev/null", "--eval", "all: ; " + absent},
	} {
		t.Run(tool, func(t *testing.T) {
			cmd := exec.Command(testneed.Program(t, tool), args...)
			cmd.Env = []string{"PATH=/usr/bin:/bin"}
			output, _ := cmd.CombinedOutput()
			if got, _ := hint.MissingProgram(string(output)); got != absent {
				t.Errorf("got %q from %q", got, output)
			}
		})
	}
}
