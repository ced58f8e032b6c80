package daemon

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bailey-runtime/bailey/internal/delegate"
	"github.com/bailey-runtime/bailey/internal/home"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// ReportFD is the descriptor on which an on-demand daemon writes a Report.
const ReportFD = 3

// Report tells whoever started a daemon that it is listening, or why it is not.
type Report struct {
	Problem *problem.Problem `json:"problem"`
}

const (
	startLimit = 2 * time.Minute
	maxLog     = 8 << 20
)

// start returns when a daemon is listening. Of many clients, one starts it
// and the others wait.
func start(options Options) error {
	if err := options.Home.Prepare(); err != nil {
		return err
	}
	if err := spawnOnce(options); err != nil {
		if why := problem.From(err); why.Hint != "" {
			return why
		}
		return problem.Failed("daemon_failed", "the daemon did not start: %v", err).
			Fix("see %s, or run `bailey serve all` to watch it start", options.Home.DaemonLog())
	}
	return nil
}

func spawnOnce(options Options) error {
	lock, err := home.Lock(options.Home.StartLock())
	if err != nil {
		return err
	}
	defer lock.Close()
	if conn, err := Dial(options.Home); err == nil {
		return conn.Close()
	}
	log, err := openLog(options.Home.DaemonLog())
	if err != nil {
		return err
	}
	defer log.Close()
	reports, reporter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reports.Close()

	argv := delegate.Wrap([]string{options.Executable, "serve", "all", "--on-demand"})
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = "/", append(environment(), "BAILEY_HOME="+string(options.Home))
	// The daemon starts in /, where a relative path would name another cache than the client's.
	if cache, err := home.Cache(); err == nil {
		cmd.Env = append(cmd.Env, "BAILEY_CACHE="+cache)
	}
	for _, name := range []string{"BAILEY_EXTRA_CAS", "BAILEY_KERNEL", "BAILEY_MICROKIT_SDK", "SSL_CERT_FILE"} {
		if path, err := filepath.Abs(os.Getenv(name)); err == nil && os.Getenv(name) != "" {
			cmd.Env = append(cmd.Env, name+"="+path)
		}
	}
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, []*os.File{reporter}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	reporter.Close()
	if err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // only to reap it

	var report Report
	if err := reports.SetReadDeadline(time.Now().Add(startLimit)); err != nil {
		return err
	}
	if err := json.NewDecoder(io.LimitReader(reports, 1<<20)).Decode(&report); err != nil {
		return problem.Failed("daemon_failed", "it ended or hung without a word (%v)", err)
	}
	if report.Problem != nil {
		return report.Problem
	}
	return nil
}

// environment is what the daemon needs of the caller's. It outlives the
// caller, so it should not hold the caller's secrets.
func environment() []string {
	kept := []string{
		"PATH", "HOME", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "DBUS_SESSION_BUS_ADDRESS", "SSL_CERT_FILE", "SSL_CERT_DIR",
		"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy",
	}
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !strings.HasPrefix(name, "BAILEY_") && !slices.Contains(kept, name)
	})
}

func openLog(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxLog {
		if err := os.Rename(path, path+".1"); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}
