package hint

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
)

// lookPath finds the file that the caller's shell would end up running for
// name. It sees through version managers, whose stand-ins need a writable home.
func (h Host) lookPath(name string) (file string, found bool) {
	if !plainName().MatchString(name) {
		return "", false
	}
	for _, dir := range filepath.SplitList(h.Path) {
		file := filepath.Join(dir, name)
		if !filepath.IsAbs(dir) || !isExecutable(file) {
			continue
		}
		var versions []string
		switch dir = filepath.Clean(dir); {
		case filepath.Base(dir) == "shims":
			versions = h.shimVersions(filepath.Dir(dir))
		case name != "rustup" && sameFile(file, filepath.Join(dir, "rustup")):
			versions = h.rustToolchains()
		default:
			return file, true
		}
		for _, version := range versions {
			if file := filepath.Join(version, "bin", name); isExecutable(file) && !strings.Contains(version, ":") {
				return file, true
			}
		}
	}
	return "", false
}

// shimManagers share one layout: ROOT/shims, ROOT/versions and ROOT/version.
var shimManagers = []struct{ name, variable, localFile string }{
	{"pyenv", "PYENV_VERSION", ".python-version"},
	{"rbenv", "RBENV_VERSION", ".ruby-version"},
	{"nodenv", "NODENV_VERSION", ".node-version"},
}

// shimVersions lists the selected installations of the manager at root.
func (h Host) shimVersions(root string) []string {
	selected := ""
	for _, manager := range shimManagers {
		if strings.Contains(filepath.Base(root), manager.name) || holdsAny(root, "libexec/"+manager.name) {
			selected = cmp.Or(strings.ReplaceAll(h.getenv(manager.variable), ":", " "), h.nearest(manager.localFile))
		}
	}
	var dirs []string
	for _, version := range strings.Fields(cmp.Or(selected, readStart(filepath.Join(root, "version")))) {
		dirs = append(dirs, installed(filepath.Join(root, "versions"), version, ".")...)
	}
	return dirs
}

var (
	rustChannel = lazy.Regexp(`(?m)^\s*channel\s*=\s*["']([^"']+)["']`)
	rustDefault = lazy.Regexp(`(?m)^\s*default_toolchain\s*=\s*["']([^"']+)["']`)
)

// rustToolchains lists the installations of the toolchain that rustup would pick.
func (h Host) rustToolchains() []string {
	root := cmp.Or(h.getenv("RUSTUP_HOME"), filepath.Join(h.Home, ".rustup"))
	local := strings.TrimSpace(h.nearest("rust-toolchain", "rust-toolchain.toml"))
	if !plainName().MatchString(local) {
		local = captured(rustChannel(), local)
	}
	name := cmp.Or(h.getenv("RUSTUP_TOOLCHAIN"), local, captured(rustDefault(), readStart(filepath.Join(root, "settings.toml"))))
	return installed(filepath.Join(root, "toolchains"), name, "-")
}

// installed lists what a version may stand for in dir, best first: itself, or
// else those that continue it after separator, as 3.12.1 does 3.12.
func installed(dir, version, separator string) []string {
	// The version can come from a project's file, so it must not be a path.
	if !plainName().MatchString(version) || !filepath.IsAbs(dir) {
		return nil
	}
	if holdsAny(dir, version) {
		return []string{filepath.Join(dir, version)}
	}
	dirs := entriesWithPrefix(dir, version+separator)
	slices.SortStableFunc(dirs, func(a, b string) int { return slices.Compare(versionNumbers(b), versionNumbers(a)) })
	return dirs
}

// versionNumbers counts a part that is no number, as in 3.13.0rc1, as zero.
func versionNumbers(dir string) []int {
	var numbers []int
	for part := range strings.SplitSeq(filepath.Base(dir), ".") {
		n, _ := strconv.Atoi(part)
		numbers = append(numbers, n)
	}
	return numbers
}

// nearest is the text of the first such file in h.Dir or above it.
func (h Host) nearest(names ...string) string {
	if !filepath.IsAbs(h.Dir) {
		return ""
	}
	for _, dir := range ancestry(filepath.Clean(h.Dir)) {
		for _, name := range names {
			if text := readStart(filepath.Join(dir, name)); text != "" {
				return text
			}
		}
	}
	return ""
}

func (h Host) getenv(name string) string {
	if h.Getenv == nil {
		return ""
	}
	return h.Getenv(name)
}

func captured(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
