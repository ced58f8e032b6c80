// Package preset holds what common registries, providers and agents need of a
// run, as one data file each. docs/presets.md gives the format.
package preset

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// ReasonUnknown marks a name that no preset has.
const ReasonUnknown problem.Reason = "unknown_preset"

const formatVersion = 1

//go:embed data/*.yaml
var files embed.FS

// Preset is one data file, with all that it includes.
type Preset struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	// Secrets are alternatives, of which a run needs at least one.
	Secrets []manifest.SecretName `json:"secrets,omitempty"`
	// KeyVariable, if set, is the one variable in which the program looks for a
	// key. The run then takes only one of Secrets, and finds its placeholder there.
	KeyVariable     manifest.SecretName `json:"key_variable,omitempty"`
	Egress          []egress.Entry      `json:"egress,omitempty"`
	HTTP            route.Rules         `json:"http,omitempty"`
	ExpectedDenials []route.Scope       `json:"expected_denials,omitempty"`
	// Env holds NAME=VALUE pairs.
	Env []string `json:"env,omitempty"`
}

type file struct {
	Version         int                   `yaml:"version"`
	Summary         string                `yaml:"summary"`
	Include         []string              `yaml:"include"`
	Secrets         []manifest.SecretName `yaml:"secrets"`
	KeyVariable     manifest.SecretName   `yaml:"key_variable"`
	Egress          []egress.Entry        `yaml:"egress"`
	HTTP            []string              `yaml:"http"`
	ExpectedDenials []string              `yaml:"expected_denials"`
	Env             map[string]string     `yaml:"env"`
}

// Names lists the presets in order.
func Names() []string {
	paths, _ := fs.Glob(files, "data/*.yaml") // The pattern is valid.
	for i, path := range paths {
		paths[i] = strings.TrimSuffix(strings.TrimPrefix(path, "data/"), ".yaml")
	}
	return paths
}

// Load returns the preset of that name, in any case.
func Load(name string) (Preset, error) {
	if !slices.Contains(Names(), strings.ToLower(name)) {
		return Preset{}, problem.Invalid(ReasonUnknown, "there is no preset %.40q", name).Fix("use one of %s", strings.Join(Names(), ", "))
	}
	return load(files, strings.ToLower(name), nil)
}

func load(fsys fs.FS, name string, includers []string) (Preset, error) {
	if slices.Contains(includers, name) {
		return Preset{}, fmt.Errorf("the preset %s includes itself", name)
	}
	p, include, err := read(fsys, name)
	if err != nil {
		return Preset{}, fmt.Errorf("reading the preset %s: %w", name, err)
	}
	for _, other := range include {
		included, err := load(fsys, other, append(includers, name))
		if err != nil {
			return Preset{}, err
		}
		p = p.With(included)
	}
	return p, nil
}

func read(fsys fs.FS, name string) (p Preset, include []string, err error) {
	data, err := fs.ReadFile(fsys, "data/"+name+".yaml")
	if err != nil {
		return p, nil, err
	}
	var f file
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&f); err != nil {
		return p, nil, err
	}
	if f.Version != formatVersion {
		return p, nil, fmt.Errorf("it has format version %d, not %d", f.Version, formatVersion)
	}
	p = Preset{Name: name, Summary: f.Summary, Secrets: f.Secrets, KeyVariable: f.KeyVariable, Egress: f.Egress}
	for _, text := range f.HTTP {
		rule, bad := route.ParseRule(text)
		p.HTTP, err = append(p.HTTP, rule), errors.Join(err, bad)
	}
	for _, text := range f.ExpectedDenials {
		rule, bad := route.ParseRule(text)
		p.ExpectedDenials, err = append(p.ExpectedDenials, rule.Scope), errors.Join(err, bad)
	}
	for _, variable := range slices.Sorted(maps.Keys(f.Env)) {
		p.Env = append(p.Env, variable+"="+f.Env[variable])
	}
	return p, f.Include, err
}

// With adds other's hosts, rules, expected denials and variables to p. It does
// not add other's secrets, and a variable that p sets stays as it is.
func (p Preset) With(other Preset) Preset {
	p.Egress = Union(p.Egress, other.Egress)
	p.HTTP = Union(p.HTTP, other.HTTP)
	p.ExpectedDenials = Union(p.ExpectedDenials, other.ExpectedDenials)
	p.Env = WithDefaults(p.Env, other.Env)
	return p
}

// Union is a new list of a's items, then those of b that read differently from all before.
func Union[S ~[]T, T fmt.Stringer](a, b S) S {
	a = slices.Clone(a)
	for _, item := range b {
		if !slices.ContainsFunc(a, func(have T) bool { return have.String() == item.String() }) {
			a = append(a, item)
		}
	}
	return a
}

// WithDefaults is a new list of env's pairs, then those of defaults whose variable is not yet set.
func WithDefaults(env, defaults []string) []string {
	env = slices.Clone(env)
	for _, pair := range defaults {
		name, _, _ := strings.Cut(pair, "=")
		if !slices.ContainsFunc(env, func(set string) bool { return strings.HasPrefix(set, name+"=") }) {
			env = append(env, pair)
		}
	}
	return env
}
