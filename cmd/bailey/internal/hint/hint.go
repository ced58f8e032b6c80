// Package hint works out the flags that bring a program from the host into a
// box. It only reads files: a box can name the program, so nothing is ever run.
package hint

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Host is the caller's surroundings, and what the box already has.
type Host struct {
	// Path is the caller's PATH.
	Path string
	// Home is the caller's home directory. Without it there are no hints, since
	// nothing could be kept clear of it.
	Home string
	// BoxPath is the PATH in the box.
	BoxPath string
	// Visible are the host paths that the box sees: system directories and mounts.
	Visible []string
	// Dir, if set, is where files such as .python-version are sought, and above it.
	Dir string
	// Getenv, if set, reads the variables that steer pyenv, rustup and the like.
	Getenv func(name string) string
}

// maxSteps bounds the links and interpreters that one program may lead through.
const maxSteps = 64

// Flags returns the arguments to add to `bailey run` so that program, a name or
// an absolute path, runs in the box as it does on the host. ok is false if the
// host lacks it, the box lacks nothing, or it would take a mount of something private.
//
// It follows links, shebangs, virtual environments and version managers, but
// not shared libraries outside an installation, or what a script goes on to run.
func Flags(program string, h Host) (flags []string, ok bool) {
	if !filepath.IsAbs(h.Home) || !filepath.IsAbs(program) && !plainName().MatchString(program) {
		return nil, false
	}
	h.Home = filepath.Clean(h.Home)
	p := plan{host: h, added: map[string]bool{}}
	if !p.addCommand(program) {
		return nil, false
	}
	for _, mount := range p.mounts {
		flags = append(flags, "--mount-ro", mount)
	}
	if len(p.path) > 0 {
		flags = append(flags, "--env", "PATH="+strings.Join(append(p.path, filepath.SplitList(h.BoxPath)...), ":"))
	}
	if p.pythonUserBase != "" {
		flags = append(flags, "--env", "PYTHONUSERBASE="+p.pythonUserBase)
	}
	return flags, len(flags) > 0
}

// plan is what the box must be given. Its methods report whether that is possible.
type plan struct {
	host           Host
	mounts         []string
	path           []string
	pythonUserBase string
	added          map[string]bool
	steps          int
}

// addCommand provides a program as a shell or env would find it.
func (p *plan) addCommand(name string) bool {
	if filepath.IsAbs(name) {
		return p.addProgram(filepath.Clean(name))
	}
	file, found := p.host.lookPath(name)
	if !found {
		return false
	}
	dir := filepath.Dir(file)
	if !slices.Contains(filepath.SplitList(p.host.BoxPath), dir) && !slices.Contains(p.path, dir) {
		p.path = append(p.path, dir)
	}
	return p.addProgram(file)
}

// addProgram provides a file at its own path, with whatever interprets it.
func (p *plan) addProgram(file string) bool {
	if p.added[file] {
		return true
	}
	p.added[file] = true
	if !isExecutable(file) {
		return false
	}
	target, ok := p.addLinks(file)
	if !ok {
		return false
	}
	needs := slices.Concat(shebang(target), venvInterpreters(file), venvInterpreters(target))
	for _, need := range needs {
		if !p.addCommand(need) {
			return false
		}
	}
	return p.addPythonUserSite(target, needs)
}

// addLinks follows file as the box will, mounting each place that it passes
// through, and returns where it ends.
func (p *plan) addLinks(file string) (target string, ok bool) {
	for ; p.steps < maxSteps; p.steps++ {
		top, visible := p.cover(file)
		if !visible {
			if top, ok = p.host.installation(file); !ok {
				return "", false
			}
			p.mount(top)
		}
		next, isLink := p.firstLink(top, file)
		if !isLink {
			return file, isExecutable(file)
		}
		file = next
	}
	return "", false
}

// firstLink resolves the first link on the way from top down to file. A mount
// shows the content of its target, so top itself is no link in the box.
func (p *plan) firstLink(top, file string) (next string, found bool) {
	// The exception is a system directory such as /bin, which stays a link.
	if resolved, err := filepath.EvalSymlinks(top); err == nil && resolved != top && filepath.Dir(top) == "/" {
		if _, visible := p.cover(resolved); visible {
			return filepath.Join(resolved, strings.TrimPrefix(file, top)), true
		}
	}
	for _, step := range slices.Backward(ancestry(file)) {
		if step == top || !within(step, top) {
			continue
		}
		if target, err := os.Readlink(step); err == nil {
			if !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(step), target)
			}
			return filepath.Join(target, strings.TrimPrefix(file, step)), true
		}
	}
	return "", false
}

// cover is the directory or mount through which the box sees file.
func (p *plan) cover(file string) (top string, visible bool) {
	for _, step := range ancestry(file) {
		if slices.Contains(p.host.Visible, step) || slices.Contains(p.mounts, step) {
			return step, true
		}
	}
	return "", false
}

func (p *plan) mount(top string) {
	p.mounts = append(slices.DeleteFunc(p.mounts, func(mount string) bool { return within(mount, top) }), top)
}

// addPythonUserSite provides the packages of a script from `pip install --user`,
// which Python would otherwise seek in the box's own, empty home.
func (p *plan) addPythonUserSite(script string, interpreters []string) bool {
	base := filepath.Join(p.host.Home, ".local")
	isPython := func(name string) bool { return strings.HasPrefix(filepath.Base(name), "python") }
	if filepath.Dir(script) != filepath.Join(base, "bin") || !slices.ContainsFunc(interpreters, isPython) {
		return true
	}
	for _, site := range entriesWithPrefix(filepath.Join(base, "lib"), "python") {
		if p.host.isPrivate(site) {
			return false
		}
		if _, visible := p.cover(site); !visible {
			p.mount(site)
		}
		p.pythonUserBase = base
	}
	return true
}
