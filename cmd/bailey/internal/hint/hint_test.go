package hint_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/cmd/bailey/internal/hint"
)

const binary = "\x7fELF"

// layout maps a path to its content, or to "-> TARGET" for a link. Paths are
// below a fake root, written "%"; "~" is the home directory in it.
type layout map[string]string

type scenario struct {
	files   layout
	path    string
	visible string
	env     map[string]string
	program string
	want    string
}

func (s scenario) run(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	expand := strings.NewReplacer("~", root+"/home/u", "%", root).Replace
	for _, files := range []layout{{"%/usr/bin/env": binary, "%/usr/bin/sh": binary, "~/project/README": ""}, s.files} {
		for name, content := range files {
			write(t, expand(name), expand(content))
		}
	}
	flags, ok := hint.Flags(expand(s.program), hint.Host{
		Path:    expand(s.path + ":%/usr/bin"),
		Home:    expand("~"),
		BoxPath: expand("%/usr/bin"),
		Visible: strings.Fields(expand("%/usr " + s.visible)),
		Dir:     expand("~/project"),
		Getenv:  func(name string) string { return expand(s.env[name]) },
	})
	if got := strings.Join(flags, " "); got != expand(s.want) || ok != (s.want != "") {
		t.Errorf("got  %s (%v)\nwant %s", strings.NewReplacer(root+"/home/u", "~", root, "%").Replace(got), ok, s.want)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if target, isLink := strings.CutPrefix(content, "-> "); err == nil && isLink {
		err = os.Symlink(target, path)
	} else if err == nil {
		err = os.WriteFile(path, []byte(content), 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (l layout) with(more layout) layout {
	for name, content := range l {
		if _, replaced := more[name]; !replaced {
			more[name] = content
		}
	}
	return more
}

var (
	nvm = layout{
		"~/.nvm/v20/bin/node":                        binary,
		"~/.nvm/v20/bin/npm":                         "-> ../lib/node_modules/npm/bin/cli.js",
		"~/.nvm/v20/lib/node_modules/npm/bin/cli.js": "#!%/usr/bin/env node\n",
	}
	pyenv = layout{
		"~/.pyenv/shims/python":                 "#!%/usr/bin/env bash\n",
		"~/.pyenv/version":                      "3.11.7\n",
		"~/.pyenv/versions/3.11.7/bin/python":   binary,
		"~/.pyenv/versions/3.11.7/lib/os.py":    "",
		"~/.pyenv/versions/3.12.9/bin/python":   binary,
		"~/.pyenv/versions/3.12.10/bin/python":  binary,
		"~/.pyenv/versions/3.12.10/lib/site.py": "",
	}
	rustup = layout{
		"~/.cargo/bin/rustup":                        binary,
		"~/.cargo/bin/cargo":                         "-> rustup",
		"~/.cargo/bin/rg":                            binary,
		"~/.cargo/lib/x":                             "",
		"~/.rustup/settings.toml":                    `default_toolchain = "stable-x86"`,
		"~/.rustup/toolchains/stable-x86/bin/cargo":  binary,
		"~/.rustup/toolchains/stable-x86/lib/x":      "",
		"~/.rustup/toolchains/nightly-x86/bin/cargo": binary,
		"~/.rustup/toolchains/nightly-x86/lib/x":     "",
	}
	venv = layout{
		"~/v/pyvenv.cfg":    "home = %/py/bin\n",
		"~/v/bin/python":    "-> %/py/bin/python3",
		"~/v/bin/black":     "#!~/v/bin/python\n",
		"%/py/bin/python3":  binary,
		"%/py/lib/os.py":    "",
		"~/.local/lib/misc": "",
	}
)

func TestFlags(t *testing.T) {
	const python311 = "--mount-ro ~/.pyenv/versions/3.11.7 --env PATH=~/.pyenv/versions/3.11.7/bin:%/usr/bin"
	const python312 = "--mount-ro ~/.pyenv/versions/3.12.10 --env PATH=~/.pyenv/versions/3.12.10/bin:%/usr/bin"
	for name, s := range map[string]scenario{
		"nvm": {files: nvm, path: "~/.nvm/v20/bin", program: "npm",
			want: "--mount-ro ~/.nvm/v20 --env PATH=~/.nvm/v20/bin:%/usr/bin"},
		"mounted but not on the PATH": {files: nvm, path: "~/.nvm/v20/bin", visible: "~/.nvm", program: "node",
			want: "--env PATH=~/.nvm/v20/bin:%/usr/bin"},
		"installation behind a link": {files: nvm.with(layout{"~/.nvm/current": "-> v20"}), path: "~/.nvm/current/bin", program: "npm",
			want: "--mount-ro ~/.nvm/current --env PATH=~/.nvm/current/bin:%/usr/bin"},
		"system link into the home": {files: nvm.with(layout{"%/usr/bin/node": "-> ~/.nvm/v20/bin/node"}), program: "node",
			want: "--mount-ro ~/.nvm/v20"},
		"env with options": {files: nvm.with(layout{"~/bin/t": "#!%/usr/bin/env -S -u X A=b node --flag\n"}), path: "~/bin:~/.nvm/v20/bin", program: "t",
			want: "--mount-ro ~/bin/t --mount-ro ~/.nvm/v20 --env PATH=~/bin:~/.nvm/v20/bin:%/usr/bin"},
		"npm prefix in .local": {
			files: layout{"~/.local/bin/t": "-> ../lib/node_modules/t/t.js", "~/.local/lib/node_modules/t/t.js": binary}, path: "~/.local/bin", program: "t",
			want: "--mount-ro ~/.local/bin --mount-ro ~/.local/lib/node_modules --env PATH=~/.local/bin:%/usr/bin"},
		"pipx": {files: venv.with(layout{"~/.local/bin/black": "-> ~/v/bin/black"}), path: "~/.local/bin", program: "black",
			want: "--mount-ro ~/.local/bin --mount-ro ~/v --mount-ro %/py --env PATH=~/.local/bin:%/usr/bin"},
		"venv with a copied python and a shell wrapper": {
			files: venv.with(layout{"~/v/bin/python": binary, "~/v/bin/black": "#!%/usr/bin/sh\n"}), path: "~/v/bin", program: "black",
			want: "--mount-ro ~/v --mount-ro %/py --env PATH=~/v/bin:%/usr/bin"},
		"bad interpreter": {files: venv, program: "~/v/bin/python", want: "--mount-ro ~/v --mount-ro %/py"},
		"pip --user": {
			files: layout{"%/usr/bin/python3": binary, "~/.local/bin/t": "#!%/usr/bin/python3\n", "~/.local/lib/python3.12/site-packages/t.py": ""},
			path:  "~/.local/bin", program: "t",
			want: "--mount-ro ~/.local/bin/t --mount-ro ~/.local/lib/python3.12 --env PATH=~/.local/bin:%/usr/bin --env PYTHONUSERBASE=~/.local"},
		"pyenv":               {files: pyenv, path: "~/.pyenv/shims", program: "python", want: python311},
		"pyenv local version": {files: pyenv.with(layout{"~/.python-version": "3.12\n"}), path: "~/.pyenv/shims", program: "python", want: python312},
		"pyenv variable": {files: pyenv, env: map[string]string{"PYENV_VERSION": "2.7:3.12.10"}, path: "~/.pyenv/shims", program: "python",
			want: python312},
		"rustup": {files: rustup, path: "~/.cargo/bin", program: "cargo",
			want: "--mount-ro ~/.rustup/toolchains/stable-x86 --env PATH=~/.rustup/toolchains/stable-x86/bin:%/usr/bin"},
		"rustup toolchain file": {
			files: rustup.with(layout{"~/project/rust-toolchain.toml": "[toolchain]\nchannel = \"nightly\"\n"}), path: "~/.cargo/bin", program: "cargo",
			want: "--mount-ro ~/.rustup/toolchains/nightly-x86 --env PATH=~/.rustup/toolchains/nightly-x86/bin:%/usr/bin"},
	} {
		t.Run(name, s.run)
	}
}

func TestFlagsKeepClearOfWhatIsPrivate(t *testing.T) {
	for name, s := range map[string]scenario{
		"cargo home": {files: rustup, path: "~/.cargo/bin", program: "rg",
			want: "--mount-ro ~/.cargo/bin/rg --env PATH=~/.cargo/bin:%/usr/bin"},
		"home as a prefix":   {files: layout{"~/bin/t": binary, "~/lib/x": ""}, program: "~/bin/t", want: "--mount-ro ~/bin/t"},
		"link to the home":   {files: layout{"~/bin/t": binary, "~/lib/x": "", "%/alias": "-> ~"}, program: "%/alias/bin/t", want: "--mount-ro %/alias/bin/t"},
		"above the home":     {files: layout{"%/bin/t": binary, "%/lib/x": ""}, program: "%/bin/t", want: "--mount-ro %/bin/t"},
		"config as a prefix": {files: layout{"~/.config/bin/t": binary, "~/.config/lib/x": ""}, program: "~/.config/bin/t", want: "--mount-ro ~/.config/bin/t"},
		"inside config":      {files: layout{"~/.config/n/bin/t": binary, "~/.config/n/lib/x": ""}, program: "~/.config/n/bin/t", want: "--mount-ro ~/.config/n"},
		"project with .env":  {files: layout{"~/app/bin/t": binary, "~/app/lib/x": "", "~/app/.env": ""}, program: "~/app/bin/t", want: "--mount-ro ~/app/bin/t"},
		"inside .ssh":        {files: layout{"~/.ssh/key": binary}, program: "~/.ssh/key"},
		"link into .aws":     {files: layout{"~/.aws/t": binary, "~/bin/t": "-> ~/.aws/t"}, path: "~/bin", program: "t"},
		"where .ssh leads":   {files: layout{"~/keys/key": binary, "~/.ssh": "-> keys"}, program: "~/keys/key"},
		"version as a path":  {files: pyenv.with(layout{"~/.python-version": "../../v", "~/v/bin/python": binary}), path: "~/.pyenv/shims", program: "python"},
	} {
		t.Run(name, s.run)
	}
}

func TestNoFlagsWhenNoneWouldHelp(t *testing.T) {
	for name, s := range map[string]scenario{
		"not on the host":     {program: "node"},
		"already in the box":  {program: "sh"},
		"a directory":         {program: "~/project"},
		"relative path":       {files: layout{"~/bin/t": binary}, path: "~", program: "bin/t"},
		"link loop":           {files: layout{"~/bin/t": "-> t"}, path: "~/bin", program: "t"},
		"missing interpreter": {files: layout{"~/bin/t": "#!%/usr/bin/env ruby\n"}, path: "~/bin", program: "t"},
		"unknown manager":     {files: layout{"~/.asdf/shims/node": binary}, path: "~/.asdf/shims", program: "node"},
	} {
		t.Run(name, s.run)
	}
}
