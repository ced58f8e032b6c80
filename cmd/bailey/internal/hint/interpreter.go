package hint

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
)

// shebang lists the programs that the first line of a script runs.
func shebang(file string) []string {
	line, _, _ := strings.Cut(readStart(file), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	if !isScript || len(words) == 0 {
		return nil
	}
	if filepath.Base(words[0]) == "env" {
		for i := 1; i < len(words); i++ {
			switch word := strings.TrimPrefix(words[i], "-S"); {
			case word == "-u" || word == "-C":
				i++ // these take a value
			case word != "" && word[0] != '-' && !strings.Contains(word, "="):
				return []string{words[0], word}
			}
		}
	}
	return words[:1]
}

var venvHome = lazy.Regexp(`(?m)^home\s*=\s*(/.*\S)`)

// venvInterpreters lists the Pythons of the virtual environment that holds file:
// its own, and the one that it was made from, which has the standard library.
// Neither need be named by a link or a shebang.
func venvInterpreters(file string) []string {
	bin := filepath.Dir(file)
	home := venvHome().FindStringSubmatch(readStart(filepath.Join(filepath.Dir(bin), "pyvenv.cfg")))
	if home == nil {
		return nil
	}
	var pythons []string
	for _, dir := range []string{bin, home[1]} {
		names := []string{filepath.Join(dir, "python3"), filepath.Join(dir, "python")}
		if i := slices.IndexFunc(names, isExecutable); i >= 0 {
			pythons = append(pythons, names[i])
		}
	}
	return pythons
}
