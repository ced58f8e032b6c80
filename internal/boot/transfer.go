package boot

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/wire"
)

// Files are the open files that go with a plan.
type Files []*os.File

// Add takes over file.
func (f *Files) Add(file *os.File) Handle {
	*f = append(*f, file)
	return Handle(len(*f))
}

// Get returns the file that handle names.
func (f Files) Get(handle Handle) *os.File { return f[handle-1] }

// Close closes every file that is still open.
func (f *Files) Close() {
	for _, file := range *f {
		file.Close()
	}
}

// Send writes a plan and its files, which stay open.
func Send(channel *net.UnixConn, plan Plan, files Files) error {
	plan.Version, plan.Files = wire.Version, len(files)
	if err := wire.WriteFrame(channel, plan); err != nil {
		return err
	}
	for _, file := range files {
		if _, _, err := channel.WriteMsgUnix([]byte{0}, unix.UnixRights(int(file.Fd())), nil); err != nil {
			return err
		}
	}
	return nil
}

// Receive reads what Send wrote.
func Receive(channel *net.UnixConn) (Plan, Files, error) {
	var plan Plan
	if err := wire.ReadFrame(channel, wire.MaxHostFrame, &plan); err != nil {
		return Plan{}, nil, err
	}
	if plan.Version != wire.Version {
		return Plan{}, nil, fmt.Errorf("bailey speaks protocol %d and bailey-guest speaks %d", plan.Version, wire.Version)
	}
	var files Files
	for range plan.Files {
		file, err := ReceiveFile(channel)
		if err != nil {
			files.Close()
			return Plan{}, nil, err
		}
		files.Add(file)
	}
	return plan, files, nil
}

// HandBack sends a descriptor to the host's ReceiveFile.
func HandBack(host *os.File, fd int) error {
	return os.NewSyscallError("sendmsg", unix.Sendmsg(int(host.Fd()), []byte{0}, unix.UnixRights(fd), nil, 0))
}

// ReceiveFile reads one byte, and the open file that comes with it.
func ReceiveFile(channel *net.UnixConn) (*os.File, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := channel.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	if messages, err := unix.ParseSocketControlMessage(control[:size]); err == nil && len(messages) == 1 {
		if fds, err := unix.ParseUnixRights(&messages[0]); err == nil && len(fds) == 1 {
			return os.NewFile(uintptr(fds[0]), "a passed file"), nil
		}
	}
	return nil, errors.New("an open file did not arrive")
}
