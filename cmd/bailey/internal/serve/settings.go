package serve

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/rs/zerolog"

	"github.com/bailey-runtime/bailey/internal/diskspace"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/internal/lease"
	"github.com/bailey-runtime/bailey/internal/service"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/trust"
	"github.com/bailey-runtime/bailey/services/perimeter"
)

// Config is how the services are set up.
type Config struct {
	Home     home.Dir
	Services []trust.Service
	Log      zerolog.Logger
	Level    zerolog.Level
	// Meter, if set, is called once for each service, before that starts.
	Meter func(service.Env) service.Meter

	// Host names the perimeter's directory in the home.
	Host       string
	Share      perimeter.Share
	Pool       perimeter.PoolConfig
	Lease      time.Duration
	Reserve    diskspace.Reserve
	KeepOutput manifest.Bytes
	// Kernel is the operator's own, for virtual machines.
	Kernel      string
	BootTimeout time.Duration
	// Snapshots is 1 if Firecracker's machines may start from one.
	Snapshots uint32
	// ExtraCAs is a file of certificate authorities for the gateway and the boxes to trust.
	ExtraCAs string

	// private lists the paths that no box may see.
	private []string
	// embedded means that the server, and all that serve on it, are in this process.
	embedded bool
}

// SettingsHelp lists the settings. They are variables and not flags so that
// they reach a daemon that is started on demand.
const SettingsHelp = `  BAILEY_HOME          keys, boxes and the embedded store (~/.local/state/bailey)
  BAILEY_MAX_BOXES     boxes at one time; further runs queue (64)
  BAILEY_MEMORY        memory for all boxes together (the host's; in a fleet, 90% of it)
  BAILEY_CPUS          CPUs that boxes may ask for together (the host's)
  BAILEY_BOX_MEMORY    memory of a box that states none (in a fleet, 2G or a quarter of all)
  BAILEY_POOL          most boxes that wait, booted ahead of their runs; 0 for none (4)
  BAILEY_POOL_IDLE     time after which an unused one is discarded (5m)
  BAILEY_LABELS        what runs can require of this host, as in region=eu,gpu=a100
  BAILEY_DISK_RESERVE  free disk below which runs are refused or ended (256M)
  BAILEY_KEEP_OUTPUT   output kept of each box (64M)
  BAILEY_LEASE         silence after which a host is lost (10s)
  BAILEY_IDLE          idle time after which an on-demand daemon exits (10m)
  BAILEY_CACHE         images, guest kernels and probe results (~/.cache/bailey)
  BAILEY_KERNEL        your own kernel for virtual machines (a distribution's)
  BAILEY_MICROKIT_SDK  the Microkit SDK for the sel4 rung (none)
  BAILEY_MICROKIT_CONFIG  its kernel: release or debug (release)
  BAILEY_BOOT_TIMEOUT  time that a sandbox or machine has to boot (30s)
  BAILEY_SNAPSHOTS     0 boots each Firecracker machine, in place of restoring it (1)
  BAILEY_EXTRA_CAS     PEM file of certificate authorities to trust beside the system's
  HTTPS_PROXY          the gateway's way out; HTTP_PROXY and NO_PROXY hold too
  BAILEY_LOG           debug, info, warn or error (info)`

// Settings reads the environment.
func Settings(dir home.Dir) (config Config, idle time.Duration, err error) {
	config = Config{Home: dir, KeepOutput: 64 << 20, Lease: lease.DefaultPeriod, Level: zerolog.InfoLevel}
	config.Share.Boxes, config.Pool = 64, perimeter.PoolConfig{Size: 4, Idle: 5 * time.Minute}
	config.private, idle = []string{string(dir)}, 10*time.Minute
	if config.Reserve, err = diskspace.FromEnv(string(dir)); err != nil {
		return config, idle, err
	}
	config.Kernel, config.BootTimeout = os.Getenv("BAILEY_KERNEL"), 30*time.Second
	config.ExtraCAs, config.Snapshots = os.Getenv("BAILEY_EXTRA_CAS"), 1
	parseCount := func(text string) (uint32, error) {
		n, err := strconv.ParseUint(text, 10, 32)
		return uint32(n), err
	}
	return config, idle, errors.Join(
		setting("BAILEY_MAX_BOXES", &config.Share.Boxes, parseCount, 1, 60_000),
		setting("BAILEY_MEMORY", &config.Share.Memory, manifest.ParseBytes, manifest.MinMemory, manifest.MaxBytes),
		setting("BAILEY_BOX_MEMORY", &config.Share.BoxMemory, manifest.ParseBytes, manifest.MinMemory, manifest.MaxBytes),
		setting("BAILEY_CPUS", &config.Share.CPUs, manifest.ParseCPUs, manifest.MinCPUs, manifest.MaxCPUs),
		setting("BAILEY_POOL", &config.Pool.Size, parseCount, 0, perimeter.MaxSpares),
		setting("BAILEY_POOL_IDLE", &config.Pool.Idle, time.ParseDuration, time.Second, 24*time.Hour),
		labels(&config.Share.Labels),
		setting("BAILEY_KEEP_OUTPUT", &config.KeepOutput, manifest.ParseBytes, 1<<20, 1<<40),
		setting("BAILEY_LEASE", &config.Lease, time.ParseDuration, lease.MinPeriod, lease.MaxPeriod),
		setting("BAILEY_IDLE", &idle, time.ParseDuration, time.Second, 365*24*time.Hour),
		setting("BAILEY_BOOT_TIMEOUT", &config.BootTimeout, time.ParseDuration, time.Second, 10*time.Minute),
		setting("BAILEY_SNAPSHOTS", &config.Snapshots, parseCount, 0, 1),
		setting("BAILEY_LOG", &config.Level, zerolog.ParseLevel, zerolog.DebugLevel, zerolog.ErrorLevel),
	)
}

func labels(value *manifest.Labels) (err error) {
	text := os.Getenv("BAILEY_LABELS")
	if text == "" {
		return nil
	}
	if *value, err = manifest.ParseLabels(text); err != nil {
		return problem.Invalid("bad_setting", "BAILEY_LABELS: %v", err).Fix("%s", problem.From(err).Hint)
	}
	return nil
}

func setting[T uint32 | manifest.Bytes | manifest.CPUs | time.Duration | zerolog.Level](name string, value *T, parse func(string) (T, error), least, most T) error {
	text := os.Getenv(name)
	if text == "" {
		return nil
	}
	parsed, err := parse(text)
	if err != nil || parsed < least || parsed > most {
		return problem.Invalid("bad_setting", "%s is %q", name, text).Fix("%s", fmt.Sprint("give a value from ", least, " to ", most, ", or unset it"))
	}
	*value = parsed
	return nil
}
