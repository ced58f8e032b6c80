package firecracker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

// What the VMM finds, or makes, in the root of its jail.
const (
	kernelFile    = "kernel"
	initramfsFile = "initramfs"
	rootFile      = "root.img"
	scratchFile   = "scratch.img"
	stateFile     = "state"
	memoryFile    = "memory"
	apiSocket     = "api.sock"
	vsockSocket   = "vsock.sock"
)

const (
	// jailSlack is the room in a jail beyond the jailer's copy of the VMM.
	jailSlack  = 4 << 20
	jailInodes = 256
	// maxDescriptors also bounds the vsock connections that a guest can have open.
	maxDescriptors = 256
)

// The mount flags of each kind of file in a jail.
const (
	asLibrary  = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_RDONLY
	asShared   = asLibrary | unix.MS_NOEXEC
	asWritable = asShared &^ unix.MS_RDONLY
)

// jail is the warden's orders.
type jail struct {
	// Base gets a tmpfs of Bytes that only the warden's namespace sees. So it does
	// not matter that the site is nodev or noexec, and no mount outlives the warden.
	Base  string
	Bytes int64
	// Root is the directory under Base that the jailer makes the VMM's root.
	Root  string
	Files []boundFile
	// Jailer is the command to run.
	Jailer []string
}

// boundFile is a file of the host that is mounted at Name in the jail.
type boundFile struct {
	Source, Name string
	Flags        uintptr
}

// planJail lays out a machine's jail, and gives its scratch disk to the site's owner.
func planJail(found *install, site *hostbox.Site, plan vm.Plan, snapshot []boundFile) (*jail, error) {
	scratch, err := os.Stat(plan.Scratch)
	if err != nil {
		return nil, err
	}
	j := &jail{Base: filepath.Join(site.Dir, "jail"), Bytes: found.vmmBytes + jailSlack}
	j.Root = filepath.Join(j.Base, filepath.Base(found.vmm), site.Name, "root")
	j.Files = []boundFile{{plan.Kernel, kernelFile, asShared}, {plan.Initramfs, initramfsFile, asShared}, {plan.Scratch, scratchFile, asWritable}}
	if plan.Root != "" {
		j.Files = append(j.Files, boundFile{plan.Root, rootFile, asShared})
	}
	largest := scratch.Size()
	for _, file := range snapshot {
		if j.Files = append(j.Files, file); file.Flags == asWritable {
			largest = max(largest, plan.MemoryMiB<<20)
		}
	}
	for _, library := range found.libraries {
		j.Files = append(j.Files, boundFile{library, library, asLibrary})
	}
	// With no cgroup arguments the jailer leaves cgroups to Plan.Confine, and with
	// no seccomp argument the VMM installs its own filter.
	j.Jailer = []string{
		found.jailer, "--id", site.Name, "--exec-file", found.vmm, "--chroot-base-dir", j.Base,
		"--uid", strconv.Itoa(site.Owner.UID), "--gid", strconv.Itoa(site.Owner.GID),
		"--resource-limit", fmt.Sprintf("fsize=%d", largest),
		"--resource-limit", fmt.Sprintf("no-file=%d", maxDescriptors),
		"--", "--api-sock", "/" + apiSocket, "--level", "Error",
	}
	return j, errors.Join(os.MkdirAll(j.Base, 0o700), os.Chown(plan.Scratch, site.Owner.UID, site.Owner.GID), os.Chmod(plan.Scratch, 0o600))
}

// build makes the jail's mounts. Only the warden calls it.
func (j *jail) build() error {
	// As a slave, this namespace sends no mount to the host, and keeps none that the host drops.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("parting from the host's mounts: %w", err)
	}
	options := fmt.Sprintf("mode=0700,size=%d,nr_inodes=%d", j.Bytes, jailInodes)
	if err := unix.Mount("jail", j.Base, "tmpfs", unix.MS_NOSUID, options); err != nil {
		return fmt.Errorf("mounting the jail: %w", err)
	}
	for _, file := range j.Files {
		if err := file.mount(j.Root); err != nil {
			return fmt.Errorf("putting %s in the jail: %w", file.Source, err)
		}
	}
	return nil
}

func (f boundFile) mount(root string) error {
	target := filepath.Join(root, f.Name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, nil, 0)); err != nil {
		return err
	}
	if err := unix.Mount(f.Source, target, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	return unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|f.Flags, "")
}
