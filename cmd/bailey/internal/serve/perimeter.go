package serve

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/net/http/httpproxy"

	"github.com/bailey-runtime/bailey/internal/ceiling"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/secrets"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter"
)

func runPerimeter(ctx context.Context, env service.Env, config Config, ceilings ceiling.Lookup) error {
	guest, err := findGuest()
	if err != nil {
		return err
	}
	cache, err := home.Cache()
	if err != nil {
		// Most runs need no cache, and must not fail for the lack of one.
		cache = filepath.Join(string(config.Home), "cache")
		env.Log.Warn().Err(err).Str("instead", cache).Msg("the user's cache is unusable")
	}
	var id host.ID
	if env.Member != nil {
		id = host.ID(env.Member.Name)
	}
	return perimeter.Run(ctx, env, perimeter.Config{
		Dir: filepath.Join(config.Home.Hosts(), config.Host), Host: id, Alone: config.embedded, Guest: guest,
		Private: append(config.private, cache), Cache: cache, Ceilings: ceilings,
		Reserve: config.Reserve, Share: config.Share, Pool: config.Pool, Lease: config.Lease, KeepOutput: config.KeepOutput,
		Kernel: config.Kernel, BootTimeout: config.BootTimeout, NoSnapshots: config.Snapshots == 0,
		MicrokitSDK: os.Getenv("BAILEY_MICROKIT_SDK"), MicrokitConfig: os.Getenv("BAILEY_MICROKIT_CONFIG"),
		Edge: perimeter.EdgeConfig{
			Secrets: secrets.Store{Dir: config.Home.Secrets()}, Commands: config.Home.Commands(), Prices: config.Home.Prices(),
			ExtraCAs: config.ExtraCAs, Proxies: *httpproxy.FromEnvironment(),
		},
	})
}

// findGuest prefers the bailey-guest beside this binary, which is of the same build.
func findGuest() (string, error) {
	const name = "bailey-guest"
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	for _, candidate := range []string{filepath.Join(filepath.Dir(self), name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", problem.Refused("guest_missing", "%s is neither beside %s nor on PATH", name, self).
		Fix("install both binaries in one directory, as `make install` does")
}
