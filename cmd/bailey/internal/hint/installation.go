package hint

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// installation picks what to mount for file: the whole of its installation if
// it has one, and otherwise as little as will work.
func (h Host) installation(file string) (top string, ok bool) {
	for _, candidate := range candidates(file) {
		if !h.isPrivate(candidate) {
			return candidate, true
		}
	}
	return "", false
}

// candidates are the mounts that could serve for file, best first.
func candidates(file string) []string {
	var tops []string
	for _, dir := range slices.Backward(ancestry(filepath.Dir(file))) {
		// A package needs the packages beside it.
		if filepath.Base(dir) == "node_modules" || dir == "/nix/store" {
			return []string{dir}
		}
		if filepath.Dir(dir) == "/opt" && dir == filepath.Dir(file) {
			tops = append(tops, dir)
		}
	}
	dir := filepath.Dir(file)
	inBin := slices.Contains([]string{"bin", "sbin", "libexec"}, filepath.Base(dir))
	if prefix := filepath.Dir(dir); inBin && holdsAny(prefix, "pyvenv.cfg", "lib", "lib64", "libexec") {
		tops = append(tops, prefix)
	}
	// A link that is mounted alone becomes a copy, and a program that looks
	// beside its real path would find nothing there.
	if _, err := os.Readlink(file); err == nil && inBin {
		tops = append(tops, dir)
	}
	return append(tops, file)
}

var (
	// secretDirs hold credentials throughout, under whichever home they are.
	secretDirs = []string{".ssh", ".aws", ".gnupg", ".kube", ".azure", ".password-store"}
	// mixedDirs, in the home directory, hold credentials beside installations.
	// Something inside one may be mounted, but never the whole.
	mixedDirs = []string{
		".config/gcloud", ".config/gh", ".cargo", ".docker", ".cache", ".gem", ".m2", ".gradle",
		".claude", ".codex", ".local/share", ".local/state", ".local/share/uv",
	}
	// secretFiles mark any directory that holds one as private.
	secretFiles = []string{".env", ".netrc", ".pypirc", ".git-credentials", "credentials", "credentials.toml", "auth.json"}
	kernelDirs  = []string{"/proc", "/sys", "/dev"}
)

// isPrivate reports whether a mount of path would show a home directory or
// credentials, by its name or by where its links lead.
func (h Host) isPrivate(path string) bool {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil || holdsAny(resolved, secretFiles...) || holdsAny(resolved, secretDirs...) {
		return true
	}
	for _, form := range []string{path, resolved} {
		parent := filepath.Dir(form)
		if parent == "/" || parent == "/home" ||
			slices.ContainsFunc(kernelDirs, func(dir string) bool { return within(form, dir) }) ||
			slices.ContainsFunc(strings.Split(form, "/"), func(name string) bool { return slices.Contains(secretDirs, name) }) {
			return true
		}
	}
	for _, name := range slices.Concat([]string{".", ".config", ".local"}, mixedDirs, secretDirs) {
		kept := filepath.Join(h.Home, name)
		target, err := filepath.EvalSymlinks(kept)
		if within(kept, path) || err == nil && within(target, resolved) {
			return true
		}
		if err == nil && slices.Contains(secretDirs, name) && within(resolved, target) {
			return true
		}
	}
	return false
}
