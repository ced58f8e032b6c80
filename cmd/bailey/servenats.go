package main

import (
	"context"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/internal/broker"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// withNATS adds `nats` to the serve command.
func withNATS(serve *cobra.Command) *cobra.Command {
	var config, store, monitor string
	cmd := &cobra.Command{
		Use: "nats --config FILE", Short: "Run one NATS server of a fleet", Args: cobra.NoArgs,
		Long:    "Run one NATS server of a fleet, in the foreground. SIGHUP makes it read its configuration and certificate again.",
		Example: "  bailey serve nats --config fleet/nodes/n1/nats.conf --store /var/lib/bailey-nats",
		RunE:    func(cmd *cobra.Command, _ []string) error { return serveNATS(cmd.Context(), config, store, monitor) },
	}
	cmd.Flags().StringVar(&config, "config", "", "the node's nats.conf `file`")
	cmd.Flags().StringVar(&store, "store", "", "`directory` for streams and accounts (default: store, beside the configuration)")
	cmd.Flags().StringVar(&monitor, "monitor", "", "serve NATS's /healthz and statistics on this loopback `address`")
	cobra.CheckErr(cmd.MarkFlagRequired("config"))
	serve.AddCommand(cmd)
	return serve
}

func serveNATS(ctx context.Context, config, store, monitor string) (err error) {
	address, _ := netip.ParseAddrPort(monitor) // what is no address is not loopback
	if monitor != "" && !address.Addr().IsLoopback() {
		return problem.Invalid("bad_address", "--monitor is %.80q, and would show every tenant's subjects to whoever reaches it", monitor).
			Fix("use a loopback address, such as 127.0.0.1:8222")
	}
	if store != "" {
		if store, err = filepath.Abs(store); err != nil {
			return err
		}
	}
	if config, err = filepath.Abs(config); err != nil {
		return err
	}
	if err := os.Chdir(filepath.Dir(config)); err != nil {
		return problem.Invalid("bad_config", "%s is unusable: %v", config, err).Fix("name a nats.conf that `bailey cluster init` wrote")
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	log := zerolog.New(os.Stderr).Level(zerolog.InfoLevel).With().Timestamp().Str("service", "nats").Logger()
	node, err := broker.StartNode(broker.NodeConfig{File: config, Store: store, Monitor: address}, log)
	if err != nil {
		return err
	}
	defer node.Stop()
	log.Info().Msg("ready")
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-node.Failed():
			return problem.Failed("bus_failed", "the NATS server can no longer store messages: %v", err).Fix("check its disk, and start it again")
		case <-reload:
			if err := node.Reload(); err != nil {
				log.Error().Err(err).Msg("going on with the old configuration")
			} else {
				log.Info().Msg("reloaded")
			}
		}
	}
}
