package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/cmd/bailey/internal/serve"
	"github.com/bailey-runtime/bailey/internal/metrics"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// monitor has the services of config report at address.
func monitor(config *serve.Config, address string) (stop func(), err error) {
	idFile := filepath.Join(config.Home.Hosts(), config.Host, "id")
	m := metrics.New(metrics.Config{Services: config.Services, Host: func() host.ID {
		text, _ := os.ReadFile(idFile) // the perimeter has just read it
		return host.ID(strings.TrimSpace(string(text)))
	}})
	at, stop, err := m.Listen(address)
	if err == nil {
		config.Meter = m.Meter
		config.Log.Info().Stringer("address", at).Msg("serving metrics")
	}
	return stop, err
}

func (a *app) healthCommand() *cobra.Command {
	var (
		live bool
		wait time.Duration
	)
	cmd := &cobra.Command{
		Use: "health HOST:PORT", Short: "Exit 0 if the services that report at an address are ready", Args: cobra.ExactArgs(1),
		Long: "Ask /readyz at the address that a process was given with --metrics, for a\nscript or a container that has no other HTTP client.",
		Example: `  bailey serve health 127.0.0.1:9460 --wait 1m
  bailey serve health --live 127.0.0.1:8222`,
	}
	cmd.Flags().BoolVar(&live, "live", false, "ask /healthz, which a NATS server's monitoring port has too")
	cmd.Flags().DurationVar(&wait, "wait", 0, "keep asking for this `long`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if _, port, err := net.SplitHostPort(args[0]); err != nil || strings.Trim(port, "0123456789") != "" || port == "" {
			return problem.Invalid("bad_usage", "%.200q is not HOST:PORT", args[0]).Fix("give the address as --metrics has it, such as 127.0.0.1:9460")
		}
		endpoint, word := metrics.Ready, "ready"
		if live {
			endpoint, word = metrics.Live, "live"
		}
		health, err := askUntil(cmd.Context(), args[0], endpoint, time.Now().Add(wait))
		if err != nil {
			return problem.Failed("unhealthy", "%s is not %s: %v", args[0], word, err).Fix("see the log of the process, and that it was started with --metrics")
		}
		return result(&a.printer, health, func(w io.Writer) { fmt.Fprintln(w, word) })
	}
	return cmd
}

func askUntil(ctx context.Context, address string, endpoint metrics.Endpoint, deadline time.Time) (metrics.Health, error) {
	for {
		health, err := metrics.Ask(ctx, address, endpoint)
		if err == nil || !time.Now().Before(deadline) {
			return health, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
