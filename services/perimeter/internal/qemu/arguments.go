package qemu

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

// channelFD is QEMU's descriptor for its end of the channel.
const channelFD = 3

// arguments describe a machine with two disks, a console, the channel, and no other device.
func arguments(accelerator Accelerator, plan vm.Plan) []string {
	accel, cpu := "kvm", "host"
	kernel := slices.Concat(plan.Args, []string{"console=ttyS0", "reboot=t", "pci=off", vm.OverSerial})
	if accelerator == Emulator {
		accel, cpu = "tcg,tb-size=128", "max,la57=off"
		// An emulator does not speculate.
		kernel = append(kernel, "mitigations=off")
		// On a busy host the emulated timers are too uneven to be checked or measured against each other.
		kernel = append(kernel, "no_timer_check", "tsc=reliable", fmt.Sprint("tsc_early_khz=", counterKHz()))
	}
	args := []string{
		"-machine", "microvm,rtc=on", "-accel", accel, "-cpu", cpu,
		"-m", fmt.Sprint(plan.MemoryMiB), "-smp", fmt.Sprint(plan.VCPUs),
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none", "-serial", "stdio",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		"-kernel", plan.Kernel, "-initrd", plan.Initramfs, "-append", strings.Join(kernel, " "),
		"-chardev", fmt.Sprint("socket,id=channel,fd=", channelFD),
		"-device", "virtio-serial-device,max_ports=2", "-device", "virtserialport,chardev=channel,nr=1",
	}
	// The format is stated, or QEMU would guess it from what the guest wrote.
	// An error goes to the guest, or a full host disk would pause the machine for good.
	disk := func(id, path, options string) {
		args = append(args, "-drive", "if=none,format=raw,file.locking=off,id="+id+",file="+path+","+options, "-device", "virtio-blk-device,drive="+id)
	}
	if disk("scratch", plan.Scratch, "cache=unsafe,werror=report"); plan.Root != "" {
		disk("root", plan.Root, "readonly=on")
	}
	return args
}
