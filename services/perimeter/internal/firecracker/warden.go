package firecracker

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

// wardenName is the argv[0] with which this program is a warden.
const wardenName = "bailey-warden"

// Taking over before main lets any program that links this package be its own warden.
func init() {
	if len(os.Args) != 1 || os.Args[0] != wardenName {
		return
	}
	if err := runWarden(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// startWarden starts a warden, which the site's Clear kills and waits for. It
// does nothing until a jail is written to orders.
func startWarden(site *hostbox.Site) (warden *vm.Process, orders io.Writer, err error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()
	warden, err = vm.StartProcess(&exec.Cmd{
		Path: "/proc/self/exe", Args: []string{wardenName}, Env: []string{"GOMAXPROCS=1"}, Stdin: theirs,
		SysProcAttr: &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS,
		},
	})
	if err != nil {
		ours.Close()
		return nil, nil, err
	}
	site.Undo(func() error {
		defer ours.Close()
		return warden.Close()
	})
	return warden, ours, nil
}

// runWarden returns when the VMM ends. The warden stays root, so it keeps the
// death signal that the VMM loses with its change of user, and the VMM cannot
// signal or trace it.
func runWarden() error {
	if os.Getpid() != 1 {
		return errors.New("a warden must be the first process of its own namespaces")
	}
	var j jail
	if err := gob.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return fmt.Errorf("reading the warden's orders: %w", err)
	}
	go func() {
		// This covers a perimeter that died before the death signal was set.
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	syscall.Umask(0o022)
	if err := j.build(); err != nil {
		return err
	}
	jailer := &exec.Cmd{Path: j.Jailer[0], Args: j.Jailer, Env: []string{}, Dir: "/", Stdout: os.Stdout, Stderr: os.Stderr}
	if err := jailer.Run(); err != nil {
		return fmt.Errorf("firecracker: %w", err)
	}
	return nil
}
