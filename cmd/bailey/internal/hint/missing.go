package hint

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
)

const (
	// MaxTail is how many bytes at the end of a box's stderr are searched.
	MaxTail = 64 << 10
	// MaxProgram is the longest name or path of a program, in bytes.
	MaxProgram = 1024
)

// complaints match one line each, and capture the program.
var complaints = []func() *regexp.Regexp{
	// bash and zsh
	lazy.Regexp(`: (\S+): bad interpreter: No such file or directory$`),
	lazy.Regexp(`: bad interpreter: (\S+): no such file or directory$`),
	lazy.Regexp(`: command not found: (\S+)$`),
	lazy.Regexp(`: (\S+): cannot execute: required file not found$`),
	lazy.Regexp(`^(?:\S*/)?bash: (?:line \d+: )?(/\S+): No such file or directory$`),
	// dash, bash, BusyBox and make before 4.3
	lazy.Regexp(`: (\S+): (?:[Cc]ommand )?not found$`),
	// make and env. From any other program these words are about a data file.
	lazy.Regexp(`^g?make(?:\[\d+\])?: (\S+): No such file or directory$`),
	lazy.Regexp(`^(?:\S*/)?env: (?:can't execute )?['‘"]?([^\s'’"]+)['’"]?: No such file or directory$`),
	// Go's os/exec
	lazy.Regexp(`"(\S+)": executable file not found in \$PATH$`),
}

// MissingProgram finds the last complaint in a box's stderr that a program does
// not exist. The box wrote that text, so the result is only ever a plain name or
// a clean absolute path, in characters that mean nothing to a shell or a terminal.
func MissingProgram(stderrTail string) (name string, ok bool) {
	lines := strings.Split(stderrTail[max(len(stderrTail)-MaxTail, 0):], "\n")
	for _, line := range slices.Backward(lines) {
		for _, complaint := range complaints {
			if match := complaint().FindStringSubmatch(strings.TrimSpace(line)); match != nil && isProgram(match[1]) {
				return match[1], true
			}
		}
	}
	return "", false
}

var (
	plainName = lazy.Regexp(`^[A-Za-z0-9_][A-Za-z0-9_.+@-]*$`)
	plainPath = lazy.Regexp(`^(/[A-Za-z0-9_.+@-]+)+$`)
)

// isProgram leaves out relative paths: they are in the workspace, where no mount helps.
func isProgram(text string) bool {
	return len(text) <= MaxProgram && (plainName().MatchString(text) || plainPath().MatchString(text) && filepath.Clean(text) == text)
}
