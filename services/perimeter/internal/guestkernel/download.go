package guestkernel

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bailey-runtime/bailey/internal/lazy"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

const (
	downloadKey     = "download"
	downloadTimeout = 10 * time.Minute
	maxPackages     = 8
	maxComplaint    = 600
)

// metapackages name the current kernel for virtual machines: Debian's, then Ubuntu's.
var metapackages = []string{"linux-image-cloud-amd64", "linux-image-virtual", "linux-image-kvm"}

// kernelDependency matches, in the output of apt-cache depends, a package with
// one release's image or modules. Distributions split those in different ways.
var kernelDependency = lazy.Regexp(`(?m)^[ |]*Depends: (linux-(?:image|binary|modules)-[0-9][a-z0-9.+~-]*)$`)

// download is the distribution's kernel. apt checks it against the signed package lists.
type download struct{}

// fingerprint follows the package lists, whose update may cure a failed download.
func (download) fingerprint() string { return fileFingerprint("/var/lib/apt/lists") }

func (download) key() (string, error) { return downloadKey, nil }

func (download) open(ctx context.Context, work string) (kernelFiles, error) {
	fetching, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	names, err := resolve(fetching, work)
	if err != nil {
		return kernelFiles{}, downloadFailed(err)
	}
	args := append([]string{"download", "-q", "-o", "APT::Get::AllowUnauthenticated=false"}, names...)
	if _, err := apt(fetching, work, "apt-get", args...); err != nil {
		return kernelFiles{}, downloadFailed(err)
	}
	entries, err := os.ReadDir(work)
	if err != nil {
		return kernelFiles{}, err
	}
	var packages []string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".deb" {
			packages = append(packages, filepath.Join(work, entry.Name()))
		}
	}
	if len(packages) != len(names) {
		return kernelFiles{}, downloadFailed(fmt.Errorf("apt-get fetched %d of the packages %v", len(packages), names))
	}
	return unpackAll(ctx, work, packages...)
}

func downloadFailed(cause error) *problem.Problem {
	return missing("no installed kernel suits a virtual machine, and none could be downloaded: %v", cause).
		Fix("run `sudo apt-get update` and try again, or %s", ownFix)
}

// resolve names the packages behind the first metapackage that apt knows.
func resolve(ctx context.Context, dir string) ([]string, error) {
	var failure error
	for _, metapackage := range metapackages {
		names := []string{metapackage}
		for i := 0; i < len(names) && i < maxPackages; i++ {
			output, err := apt(ctx, dir, "apt-cache", "depends", names[i])
			if err != nil {
				failure, names = err, nil
				break
			}
			for _, match := range kernelDependency().FindAllStringSubmatch(output, maxPackages) {
				if !slices.Contains(names, match[1]) {
					names = append(names, match[1])
				}
			}
		}
		if len(names) > 1 {
			return names[1:], nil
		}
	}
	unknown := "apt knows none of " + strings.Join(metapackages, ", ")
	if failure != nil {
		return nil, fmt.Errorf("%s (%w)", unknown, failure)
	}
	return nil, errors.New(unknown)
}

func apt(ctx context.Context, dir, program string, args ...string) (string, error) {
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "LC_ALL=C"), &complaint
	// apt fetches through helpers, which must end with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	if err != nil {
		said := strings.Join(strings.Fields(complaint.String()), " ")
		return "", fmt.Errorf("%s: %w: %s", program, err, said[max(0, len(said)-maxComplaint):])
	}
	return string(output), nil
}
