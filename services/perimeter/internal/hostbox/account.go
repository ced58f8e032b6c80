package hostbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/boot"
	"github.com/bailey-runtime/bailey/internal/wire"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
)

// Account is who the program is in its box.
type Account struct {
	Name string
	ID   int
}

// AccountFor is the account that an exec level gives.
func AccountFor(level grant.Exec) Account {
	if level == grant.ExecFull {
		return Account{"root", 0}
	}
	return Account{"bailey", 1000}
}

// EtcFile is a file that Bailey puts in a box's /etc, over any that the image has.
type EtcFile struct{ Path, Text string }

// EtcFiles name the box, its user and its resolver. An image's own accounts and Git settings are kept.
func EtcFiles(spec box.Spec) []EtcFile {
	root, user, resolver := ImageDir(spec), AccountFor(spec.Grant.Exec), ""
	if Networked(spec) {
		resolver = "nameserver " + wire.GatewayAddr.String() + "\n"
	}
	passwd := fmt.Sprintf("%s:x:%d:%[2]d::%s:/bin/sh\n", user.Name, user.ID, boot.Home)
	group := fmt.Sprintf("%s:x:%d:\n", user.Name, user.ID)
	// The first line for an id counts, and the last value of a setting.
	return []EtcFile{
		{"/etc/passwd", passwd + imageText(root, "etc/passwd", "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n", user.Name)},
		{"/etc/group", group + imageText(root, "etc/group", "root:x:0:\nnobody:x:65534:\n", user.Name)},
		{"/etc/gitconfig", GitConfig + imageText(root, "etc/gitconfig", "", "")},
		{"/etc/hostname", "bailey\n"},
		{"/etc/hosts", "127.0.0.1 localhost bailey\n::1 localhost\n"},
		{"/etc/resolv.conf", resolver},
	}
}

// ImageDir is where the files of a box's image are, or empty if it has none.
func ImageDir(spec box.Spec) string {
	if spec.Root == nil {
		return ""
	}
	return spec.Root.Dir
}

// imageText reads a small file of an image, or else takes fallback, less the line of one account.
func imageText(root, name, fallback, account string) string {
	text := fallback
	if data, err := readInside(root, name, 1<<20); err == nil {
		text = string(data)
	}
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if account == "" || !strings.HasPrefix(line, account+":") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

var errTooLarge = errors.New("the file is too large")

// readInside follows links as a process whose root is root would.
func readInside(root, name string, limit int64) ([]byte, error) {
	dir, err := os.Open(root)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	fd, err := unix.Openat2(int(dir.Fd()), name, &unix.OpenHow{Flags: unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, os.ErrInvalid
	} else if info.Size() > limit {
		return nil, errTooLarge
	}
	return io.ReadAll(io.LimitReader(file, limit))
}
