package vminit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/cmd/bailey-guest/internal/netdev"
	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/machine"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// self is this program in the initramfs.
const self = "/init"

// devicePatience is how long a device may take to appear after its driver is loaded.
const devicePatience = 30 * time.Second

func startKernel() error {
	if err := errors.Join(mount("devtmpfs", "/dev", 0, ""), mount("sysfs", "/sys", 0, "")); err != nil {
		return err
	}
	return loadModules(machine.ModulesDir)
}

func openNetwork(wanted bool) (*wire.Device, error) {
	if !wanted {
		return nil, os.RemoveAll(machine.NetworkModulesDir)
	}
	if err := loadModules(machine.NetworkModulesDir); err != nil {
		return nil, err
	}
	if unix.Access(netdev.TunPath, unix.F_OK) != nil {
		return nil, problem.Refused("kernel_incomplete", "the guest kernel has no tun driver, which a box with a network needs").
			Fix("Use a kernel that has CONFIG_TUN, built in or as a module, or run with no network.")
	}
	return netdev.Open(boot.Walls{Device: boot.Tun}, nil)
}

func loadModules(dir string) error {
	modules, _ := filepath.Glob(dir + "/*.ko") // sorted, which is their order
	for _, path := range modules {
		// A driver may find that it has nothing to drive. What matters is missed later, by name.
		if err := loadModule(path); err != nil && !errors.Is(err, unix.EEXIST) && !errors.Is(err, unix.ENODEV) {
			return fmt.Errorf("loading %s: %w", path, err)
		}
	}
	// The initramfs stays in memory.
	return os.RemoveAll(dir)
}

func loadModule(path string) error {
	module, err := os.Open(path)
	if err != nil {
		return err
	}
	defer module.Close()
	return unix.FinitModule(int(module.Fd()), "", 0)
}

func mount(kind, at string, flags uintptr, options string) error {
	return mountFrom(kind, kind, at, flags, options)
}

func mountFrom(source, kind, at string, flags uintptr, options string) error {
	if err := makeDir(at); err != nil {
		return err
	}
	if err := unix.Mount(source, at, kind, flags, options); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", kind, at, err)
	}
	return nil
}

// await tries until a device has appeared.
func await[T any](what string, find func() (T, bool)) (T, error) {
	for deadline := time.Now().Add(devicePatience); ; time.Sleep(2 * time.Millisecond) {
		if found, ok := find(); ok {
			return found, nil
		} else if time.Now().After(deadline) {
			return found, fmt.Errorf("the machine has no %s", what)
		}
	}
}
