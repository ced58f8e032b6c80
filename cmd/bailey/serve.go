package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/cmd/bailey/internal/serve"
	"github.com/bailey-runtime/bailey/internal/daemon"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/member"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
)

type serveFlags struct {
	listen, host, kernel, metrics string
	onDemand                      bool
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use: "serve SERVICE...|all", Short: "Run services in the foreground", Args: cobra.MatchAll(cobra.MinimumNArgs(1), cobra.OnlyValidArgs),
		ValidArgs: []string{"all"},
		Long: `Run services in the foreground: checker, resolver, perimeter, supervisor, auditor.

With --creds DIR, a fleet's credential, the process runs that credential's service.
With --server they use that NATS server, which should sync every write. Without
it, "all" runs the same daemon that other commands start on demand.

Settings come from the environment:
` + serve.SettingsHelp,
		Example: `  bailey serve all --listen 127.0.0.1:4222
  bailey serve perimeter --server nats://127.0.0.1:4222
  bailey serve perimeter --creds /etc/bailey/worker --metrics 127.0.0.1:9460`,
	}
	for _, service := range trust.Services() {
		cmd.ValidArgs = append(cmd.ValidArgs, string(service))
	}
	cmd.Flags().StringVar(&f.listen, "listen", "", "also take NATS clients on this `address`, with the credential in the home's client.nk")
	cmd.Flags().StringVar(&f.host, "host", "default", "`name` of this perimeter, if several share a home")
	cmd.Flags().StringVar(&f.kernel, "kernel", "", "`path` of your own kernel for virtual machines: a package, an unpacked one, or an image")
	cmd.Flags().StringVar(&f.metrics, "metrics", "", "serve /metrics, /healthz and /readyz on this `address`, to anyone who reaches it")
	cmd.Flags().BoolVar(&f.onDemand, "on-demand", false, "")
	cobra.CheckErr(cmd.Flags().MarkHidden("on-demand"))
	cmd.AddCommand(a.healthCommand())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
		// A second signal is not caught, and ends the process.
		context.AfterFunc(ctx, stop)
		if !f.onDemand {
			return a.serve(ctx, f, args, func() {})
		}
		report := reporter()
		err := a.serve(ctx, f, args, func() { report(nil) })
		if problem.Is(err, serve.DaemonRunning) {
			err = nil
		}
		report(err)
		return err
	}
	return cmd
}

func (a *app) serve(ctx context.Context, f serveFlags, names []string, ready func()) error {
	options, err := a.options()
	if err != nil {
		return err
	}
	dir, err := home.Find("")
	if err != nil {
		return err
	}
	config, idle, err := serve.Settings(dir)
	if err != nil {
		return err
	}
	config.Host, config.Kernel = f.host, cmp.Or(f.kernel, config.Kernel)
	config.Log = zerolog.New(os.Stderr).Level(config.Level).With().Timestamp().Logger()
	zerolog.TimeFieldFormat = time.RFC3339Nano
	config.Services = slices.DeleteFunc(trust.Services(), func(s trust.Service) bool {
		return !slices.Contains(names, "all") && !slices.Contains(names, string(s))
	})
	if f.metrics != "" {
		stop, err := monitor(&config, f.metrics)
		if err != nil {
			return err
		}
		defer stop()
	}
	switch {
	case !host.ID(f.host).Valid():
		return problem.Invalid("bad_usage", "--host is %q", f.host).Fix("use lowercase letters, digits and -")
	case (options.Server != "" || member.Is(options.Creds)) && !f.onDemand && f.listen != "":
		return problem.Invalid("bad_usage", "--listen is for the embedded server, and --server names another").Fix("leave out one of them")
	case member.Is(options.Creds) && !f.onDemand:
		return serve.Member(ctx, config, options.Server, options.Creds)
	case options.Server != "" && !f.onDemand:
		return serve.Outside(ctx, config, options.Server, options.Creds)
	case len(config.Services) < len(trust.Services()):
		return problem.Invalid("bad_usage", "%s cannot run alone without a NATS server to meet the others on", strings.Join(names, " and ")).
			Fix("add --server URL, or use `bailey serve all`")
	}
	if address, _, _ := net.SplitHostPort(f.listen); f.listen != "" && address != "localhost" && !net.ParseIP(address).IsLoopback() {
		config.Log.Warn().Msg("--listen has no TLS: anyone on the path can read the traffic, or take over a connection and run programs as this user")
	}
	d := serve.Daemon{Config: config, Listen: f.listen, Ready: ready}
	if f.onDemand {
		d.Idle = idle
	}
	return d.Run(ctx)
}

// reporter returns the way to tell the CLI that started this daemon how that
// went. It also closes what that CLI's own parent leaked to us, such as a pipe
// that someone is waiting to see closed.
func reporter() func(error) {
	entries, _ := os.ReadDir("/proc/self/fd") // without /proc no box starts either
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > daemon.ReportFD && flags&unix.FD_CLOEXEC == 0 {
			unix.Close(fd)
		}
	}
	syscall.CloseOnExec(daemon.ReportFD)
	pipe := os.NewFile(daemon.ReportFD, "report")
	var once sync.Once
	return func(err error) {
		once.Do(func() {
			defer pipe.Close()
			var report daemon.Report
			if err != nil {
				report.Problem = problem.From(err)
			}
			if err := json.NewEncoder(pipe).Encode(report); err != nil {
				fmt.Fprintln(os.Stderr, "nobody is waiting for this daemon:", err)
			}
		})
	}
}
