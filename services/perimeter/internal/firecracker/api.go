package firecracker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/firecracker-microvm/firecracker-go-sdk/client"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/models"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/operations"
	request "github.com/go-openapi/runtime"
	openapi "github.com/go-openapi/runtime/client"
	"github.com/go-openapi/strfmt"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

// guestCID is the lowest that a guest can have. Each VMM has an address space of its own.
const guestCID = 3

// machineArgs suit Firecracker's devices. Its keyboard controller does little
// but turn a reboot into an exit, and probing it for more is slow.
var machineArgs = []string{"console=ttyS0", "reboot=k", "pci=off", "i8042.noaux", "i8042.nomux", "i8042.nopnp", "i8042.dumbkbd", vm.OverVsock}

// api is the SDK's API client and not its Machine, which has fixed time-outs,
// hard-links files into the jail and reorders kernel arguments.
func (m *machine) api() (runtime *openapi.Runtime, hangUp func()) {
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return m.dial(ctx, apiSocket) }}
	runtime = openapi.New(client.DefaultHost, client.DefaultBasePath, []string{"http"})
	runtime.Transport, runtime.Debug = transport, false
	return runtime, transport.CloseIdleConnections
}

// launch describes the machine to the VMM and starts it. What is not asked for
// here, such as a network interface or MMDS, the guest does not have.
func (m *machine) launch(ctx context.Context, plan vm.Plan, template bool) error {
	runtime, hangUp := m.api()
	defer hangUp()
	api := client.New(runtime, nil).Operations

	if _, err := api.PutMachineConfiguration(operations.NewPutMachineConfigurationParamsWithContext(ctx).
		WithBody(&models.MachineConfiguration{VcpuCount: &plan.VCPUs, MemSizeMib: &plan.MemoryMiB, Smt: new(false), TrackDirtyPages: template})); err != nil {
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

// dump pauses a template for good, and has it write its snapshot. The first
// difference since a boot is whole, and has holes where the memory was never used.
func (m *machine) dump(ctx context.Context) error {
	runtime, hangUp := m.api()
	defer hangUp()
	api := client.New(runtime, nil).Operations
	if _, err := api.PatchVM(operations.NewPatchVMParamsWithContext(ctx).WithBody(&models.VM{State: new(models.VMStatePaused)})); err != nil {
		return refusal("pausing the machine", err)
	}
	if _, err := api.CreateSnapshot(operations.NewCreateSnapshotParamsWithContext(ctx).WithBody(&models.SnapshotCreateParams{
		SnapshotPath: new("/" + stateFile), MemFilePath: new("/" + memoryFile), SnapshotType: models.SnapshotCreateParamsSnapshotTypeDiff,
	})); err != nil {
		return refusal("writing the snapshot", err)
	}
	return nil
}

// loadRequest is written out, since the SDK knows only a form that is deprecated.
const loadRequest = `{"snapshot_path":"/` + stateFile + `","mem_backend":{"backend_type":"File","backend_path":"/` + memoryFile + `"},"resume_vm":true}`

// load resumes the jail's snapshot. The disks and the socket that it names are this jail's.
func (m *machine) load(ctx context.Context) error {
	runtime, hangUp := m.api()
	defer hangUp()
	if _, err := runtime.Submit(&request.ClientOperation{
		Method: http.MethodPut, PathPattern: "/snapshot/load", Context: ctx, Reader: &operations.LoadSnapshotReader{},
		Params: request.ClientRequestWriterFunc(func(r request.ClientRequest, _ strfmt.Registry) error {
			return errors.Join(r.SetTimeout(0), r.SetBodyParam(json.RawMessage(loadRequest)))
		}),
	}); err != nil {
		return refusal("loading the snapshot", err)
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
