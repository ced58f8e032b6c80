package firecracker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/firecracker-microvm/firecracker-go-sdk/client"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/models"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/operations"
	openapi "github.com/go-openapi/runtime/client"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

// guestCID is the lowest that a guest can have. Each VMM has an address space of its own.
const guestCID = 3

// machineArgs suit Firecracker's devices. Its keyboard controller does little
// but turn a reboot into an exit, and probing it for more is slow.
var machineArgs = []string{"console=ttyS0", "reboot=k", "pci=off", "i8042.noaux", "i8042.nomux", "i8042.nopnp", "i8042.dumbkbd", vm.OverVsock}

// launch describes the machine to the VMM and starts it. It uses the SDK's API
// client and not its Machine, which has fixed time-outs, hard-links files into
// the jail and reorders kernel arguments. What is not asked for here, such as a
// network interface or MMDS, the guest does not have.
func (m *machine) launch(ctx context.Context, plan vm.Plan) error {
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return m.dial(ctx, apiSocket) }}
	defer transport.CloseIdleConnections()
	runtime := openapi.New(client.DefaultHost, client.DefaultBasePath, []string{"http"})
	runtime.Transport, runtime.Debug = transport, false
	api := client.New(runtime, nil).Operations

	if _, err := api.PutMachineConfiguration(operations.NewPutMachineConfigurationParamsWithContext(ctx).
		WithBody(&models.MachineConfiguration{VcpuCount: &plan.VCPUs, MemSizeMib: &plan.MemoryMiB, Smt: new(false)})); err != nil {
		return refusal("sizing the machine", err)
	}
	if _, err := api.PutGuestBootSource(operations.NewPutGuestBootSourceParamsWithContext(ctx).WithBody(&models.BootSource{
		KernelImagePath: new("/" + kernelFile), InitrdPath: "/" + initramfsFile, BootArgs: strings.Join(slices.Concat(machineArgs, plan.Args), " "),
	})); err != nil {
		return refusal("giving it the kernel", err)
	}
	for _, drive := range drives(plan) {
		if _, err := api.PutGuestDriveByID(operations.NewPutGuestDriveByIDParamsWithContext(ctx).WithDriveID(*drive.DriveID).WithBody(drive)); err != nil {
			return refusal("adding the "+*drive.DriveID+" disk", err)
		}
	}
	if _, err := api.PutGuestVsock(operations.NewPutGuestVsockParamsWithContext(ctx).
		WithBody(&models.Vsock{GuestCid: new(int64(guestCID)), UdsPath: new("/" + vsockSocket)})); err != nil {
		return refusal("adding vsock", err)
	}
	if _, err := api.CreateSyncAction(operations.NewCreateSyncActionParamsWithContext(ctx).
		WithInfo(&models.InstanceActionInfo{ActionType: new(models.InstanceActionInfoActionTypeInstanceStart)})); err != nil {
		return refusal("starting the machine", err)
	}
	return nil
}

// drives are in the order in which the guest finds them. None is a root device,
// for which Firecracker would add kernel arguments: the initramfs mounts them.
func drives(plan vm.Plan) []*models.Drive {
	drive := func(id, file string, readOnly bool) *models.Drive {
		return &models.Drive{DriveID: &id, PathOnHost: new("/" + file), IsReadOnly: &readOnly, IsRootDevice: new(false)}
	}
	all := []*models.Drive{drive("scratch", scratchFile, false)}
	if plan.Root != "" {
		all = append(all, drive("root", rootFile, true))
	}
	return all
}

// refusal prefers the VMM's own words to the SDK's dump of its answer.
func refusal(doing string, err error) error {
	var answer interface{ GetPayload() *models.Error }
	if errors.As(err, &answer) && answer.GetPayload() != nil {
		return fmt.Errorf("%s: %s", doing, answer.GetPayload().FaultMessage)
	}
	return fmt.Errorf("%s: %w", doing, err)
}
