// Package ceiling finds the most that a tenant's runs may ask for.
package ceiling

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/roster"
)

// Lookup returns a tenant's ceiling, or the reason for refusing its runs.
type Lookup func(event.Tenant) (manifest.Manifest, error)

// Shared is the local tenant's ceiling on a bus that others may reach: it
// allows no mounts, mappings, secrets or commands, and no rung without a boundary.
func Shared() manifest.Manifest {
	ceiling := manifest.Unrestricted()
	ceiling.Mounts, ceiling.Edge, ceiling.AllowNoBoundary = nil, manifest.Edge{}, false
	return ceiling
}

// InDir reads TENANT.yaml, .yml or .json in dir afresh for each run. Without
// such a file the local tenant has the ceiling given, and any other is unknown.
func InDir(dir string, local manifest.Manifest) Lookup {
	return func(tenant event.Tenant) (manifest.Manifest, error) {
		for _, extension := range []string{".yaml", ".yml", ".json"} {
			path := filepath.Join(dir, string(tenant)+extension)
			switch ceiling, err := Read(path); {
			case err == nil:
				return ceiling, nil
			case !errors.Is(err, fs.ErrNotExist):
				return ceiling, problem.Refused("bad_ceiling", "the ceiling in %s cannot be read: %v", path, err).
					Fix("the operator must mend that file; until then the tenant's runs are refused")
			}
		}
		if tenant != event.LocalTenant {
			return manifest.Manifest{}, problem.Refused("unknown_tenant", "the tenant %q has no ceiling", tenant).
				Fix("use the tenant %q, or have the operator write %s", event.LocalTenant, filepath.Join(dir, string(tenant)+".yaml"))
		}
		return local, nil
	}
}

// InRoster looks among the tenants that the operator has added, and then asks otherwise, which may be nil.
func InRoster(now func() roster.Roster, otherwise Lookup) Lookup {
	return func(tenant event.Tenant) (manifest.Manifest, error) {
		switch terms, known := now().Tenants[tenant]; {
		case terms.Revoked:
			return manifest.Manifest{}, problem.Refused("tenant_revoked", "the operator has revoked the tenant %q", tenant).Fix("ask the operator")
		case known:
			return terms.Ceiling, nil
		case otherwise != nil:
			return otherwise(tenant)
		}
		return manifest.Manifest{}, problem.Refused("unknown_tenant", "the fleet has no tenant %q", tenant).
			Fix("have the operator run `bailey cluster add tenant %s`", tenant)
	}
}

// Read loads the manifest in a file.
func Read(path string) (manifest.Manifest, error) {
	file, err := os.Open(path)
	if err != nil {
		return manifest.Manifest{}, err
	}
	defer file.Close()
	// One byte over the limit is enough for the parser to say so.
	data, err := io.ReadAll(io.LimitReader(file, manifest.MaxSize+1))
	if err != nil {
		return manifest.Manifest{}, err
	}
	return manifest.Parse(data)
}

// Admit returns m with what it omits filled in, if that is within the ceiling.
func Admit(m, ceiling manifest.Manifest) (manifest.Manifest, *problem.Problem) {
	effective := manifest.Inherit(m, ceiling)
	if err := manifest.Narrow(ceiling, effective); err != nil {
		how := ""
		for _, p := range lacking(m, ceiling) {
			how = cmp.Or(how, "; in a fleet, with: bailey cluster set tenant NAME") + " --grant " + printable.Shell(string(p))
		}
		return effective, problem.Refused("over_ceiling", "the manifest asks for more than the tenant's ceiling: %v", err).
			Fix("ask for less%s, or have the operator raise the ceiling%s", imageAdvice(m, ceiling), how)
	}
	return effective, nil
}

// imageAdvice is for the refusal that a fleet's new tenant meets first.
func imageAdvice(m, ceiling manifest.Manifest) string {
	if m.Image == "" && ceiling.Image != "" {
		return " (name an image, with --image)"
	}
	return ""
}
