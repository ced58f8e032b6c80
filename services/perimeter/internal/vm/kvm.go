package vm

import (
	"errors"
	"io/fs"
	"os"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// CheckKVM says why KVM's device cannot be opened. That it can is no proof that it works.
func CheckKVM(path string) *problem.Problem {
	device, err := os.OpenFile(path, os.O_RDWR, 0)
	switch {
	case err == nil:
		device.Close()
		return nil
	case errors.Is(err, fs.ErrPermission):
		return problem.Refused(box.ReasonKVMUnusable, "this user may not open /dev/kvm").
			Fix("Run `sudo usermod -aG kvm $USER` and `bailey down`, and log in again.")
	default:
		return problem.Refused(box.ReasonKVMUnusable, "this host has no KVM: %v", err).
			Fix("Turn on virtualization in the firmware, or nested virtualization for this machine, and run `sudo modprobe kvm_intel` or `kvm_amd`. Give a container `--device /dev/kvm`.")
	}
}
