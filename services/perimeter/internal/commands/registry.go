package commands

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/route"
)

const (
	version        = 1
	maxFile        = 64 << 10
	defaultTimeout = time.Minute
	maxTimeout     = time.Hour
)

// Registry is a directory of commands. The zero value holds only DeleteAll.
type Registry struct{ Dir string }

var fileName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// Load reads a command afresh, so that an operator who removes one stops its use at once.
func (r Registry) Load(name manifest.CommandName) (Command, error) {
	if name == DeleteAll {
		return deleteAll()
	}
	for _, extension := range []string{".yaml", ".yml", ".json"} {
		if r.Dir == "" || !fileName().MatchString(string(name)) {
			break
		}
		command, err := read(filepath.Join(r.Dir, string(name)+extension))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return Command{}, problem.Refused(ReasonMalformed, "the command in commands/%s%s cannot be used: %v", name, extension, err).
				Fix("the operator must mend that file, in the perimeter's BAILEY_HOME")
		}
		command.Name, command.dir = name, r.Dir
		return command, nil
	}
	return Command{}, problem.Refused(ReasonUnregistered, "no command named %.128q is registered", name).
		Fix("the operator registers one as commands/NAME.yaml in the perimeter's BAILEY_HOME")
}

type definition struct {
	Version     int          `yaml:"version"`
	Description string       `yaml:"description"`
	Class       *route.Class `yaml:"class"`
	Needs       struct {
		Filesystem grant.Filesystem `yaml:"filesystem"`
		Network    grant.Network    `yaml:"network"`
		Exec       grant.Exec       `yaml:"exec"`
	} `yaml:"needs"`
	Cost      Cost           `yaml:"cost"`
	Arguments map[string]any `yaml:"arguments"`
	Run       []string       `yaml:"run"`
	Timeout   time.Duration  `yaml:"timeout"`
}

func read(path string) (Command, error) {
	file, err := os.Open(path)
	if err != nil {
		return Command{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if err != nil {
		return Command{}, err
	}
	return parse(data)
}

func parse(data []byte) (Command, error) {
	if len(data) > maxFile {
		return Command{}, fmt.Errorf("it is over %s", manifest.Bytes(maxFile))
	}
	var d definition
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	switch err := decoder.Decode(&d); {
	case d.Version > version:
		return Command{}, fmt.Errorf("it has format version %d, and this Bailey reads up to %d", d.Version, version)
	case err != nil && !errors.Is(err, io.EOF):
		return Command{}, err
	case d.Class == nil:
		return Command{}, errors.New("it has no class: reversible-cheap, irreversible-bounded or irreversible-consequential")
	case len(d.Run) == 0 || d.Run[0] == "":
		return Command{}, errors.New("it has no run, such as [/usr/local/bin/notify]")
	case d.Timeout < 0 || d.Timeout > maxTimeout:
		return Command{}, fmt.Errorf("its timeout is not between 0 and %s", maxTimeout)
	}
	schema, err := compile(d.Arguments)
	return Command{
		Class: *d.Class, Needs: grant.Grant(d.Needs), Cost: d.Cost,
		schema: schema, argv: d.Run, timeout: cmp.Or(d.Timeout, defaultTimeout),
	}, err
}
