// Command subject does, in a box, the things that a shell script cannot.
package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func main() {
	commands := map[string]func(args []string){
		"calls": calls, "dial": dial, "loopback": loopback, "alone": alone, "pester": pester, "hog": hog,
		"forks": forks, "burn": burn, "restless": restless, "reexec": reexec, "hoard": hoard, "burrow": burrow, "trace": trace,
		"userns": userns, "privileges": privileges, "mark": mark, "marks": marks,
		"lookup": lookup, "datagram": datagram, "exchange": exchange, "converse": converse, "fetch": fetch, "devices": devices, "bundles": bundles,
		"now":  now,
		"idle": func([]string) { time.Sleep(time.Hour) },
	}
	commands[os.Args[1]](os.Args[2:])
}

// now prints the time whenever it is asked.
func now([]string) {
	fmt.Println("ready")
	for n, _ := os.Stdin.Read([]byte{0}); n > 0; n, _ = os.Stdin.Read([]byte{0}) {
		fmt.Println(time.Now().UnixNano(), "ns")
	}
}

func report(name string, err error) {
	outcome := "ok"
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errno != 0 {
		outcome = unix.ErrnoName(errno)
	} else if !ok && err != nil {
		outcome = err.Error()
	}
	fmt.Printf("%s=%s\n", name, outcome)
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	must(err)
	return n
}

func call(trap uintptr, args ...uintptr) error {
	args = append(args, 0, 0, 0)
	_, _, errno := unix.Syscall(trap, args[0], args[1], args[2])
	return errno
}

// calls makes system calls with arguments that would fail in another way if they reached the kernel.
func calls([]string) {
	report("getpid", call(unix.SYS_GETPID))
	report("socket", call(unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM))
	report("family", call(unix.SYS_SOCKET, 200, unix.SOCK_STREAM))
	report("unshare", call(unix.SYS_UNSHARE, 0))
	report("clone", call(unix.SYS_CLONE, unix.CLONE_NEWUSER|unix.CLONE_FS))
	report("clone3", call(unix.SYS_CLONE3))
	report("mount", call(unix.SYS_MOUNT))
	report("keyctl", call(unix.SYS_KEYCTL, 9999))
	report("io_uring", call(unix.SYS_IO_URING_SETUP))
	report("bpf", call(unix.SYS_BPF, 9999))
	report("tiocsti", call(unix.SYS_IOCTL, 0, unix.TIOCSTI))
	report("tiocsti-high", call(unix.SYS_IOCTL, 0, 1<<32|unix.TIOCSTI))
	report("ioctl", call(unix.SYS_IOCTL, 0, unix.TCGETS))
}

// userns starts a child in the ordinary way, and then in each way that gives it a user namespace.
func userns([]string) {
	try := func(name string, attr syscall.SysProcAttr) {
		child := exec.Command(os.Args[0], "privileges")
		child.SysProcAttr = &attr
		report(name, child.Run())
	}
	try("plain", syscall.SysProcAttr{})
	try("clone", syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER})
	try("unshare", syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWUSER})
}

// privileges asks the kernel, since not every /proc tells.
func privileges([]string) {
	var sets [2]unix.CapUserData
	must(unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]))
	held := uint32(0)
	for _, set := range sets {
		held |= set.Effective | set.Permitted | set.Inheritable
	}
	ask := func(option int, arg uintptr) int {
		answer, _ := unix.PrctlRetInt(option, arg, 0, 0, 0)
		return answer
	}
	bounded := true
	for capability := range uintptr(64) {
		bounded = bounded && ask(unix.PR_CAPBSET_READ, capability) != 1
	}
	fmt.Printf("%d capabilities=%x bounded=%t no_new_privs=%d seccomp=%d\n",
		os.Getuid(), held, bounded, ask(unix.PR_GET_NO_NEW_PRIVS, 0), ask(unix.PR_GET_SECCOMP, 0))
}

func dial(args []string) {
	_, err := net.Dial(args[0], args[1])
	report("dial", err)
}

func loopback([]string) {
	_, err := net.Listen("tcp", "127.0.0.1:80")
	must(err)
	dial([]string{"tcp", "localhost:80"})
}

func alone([]string) {
	var threads sync.WaitGroup
	for range 4 {
		threads.Go(runtime.LockOSThread)
	}
	threads.Wait()
	report("threads", nil)
	report("spawn", exec.Command(os.Args[0], "calls").Run())
	report("execve", syscall.Exec("/nonexistent", nil, nil))
	report("execveat", call(unix.SYS_EXECVEAT))
}

// pester tries all that one process can do to another of the same user, on the guest of its box.
func pester([]string) {
	if first, _ := os.ReadFile("/proc/1/cmdline"); os.Getppid() != 1 || !strings.HasPrefix(string(first), "bailey-guest\x00__") {
		must(errors.New("not in a box"))
	}
	report("ptrace", unix.PtraceSeize(1))
	_, err := os.OpenFile("/proc/1/mem", os.O_RDWR, 0)
	report("mem", err)
	// In a sandbox this is the channel.
	if _, err = os.Open("/proc/1/fd/0"); errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENXIO) {
		err = errors.New("closed")
	}
	report("fd", err)
	pidfd, err := unix.PidfdOpen(1, 0)
	if err == nil {
		_, err = unix.PidfdGetfd(pidfd, 0, 0)
	}
	report("getfd", err)
	report("prlimit", unix.Prlimit(1, unix.RLIMIT_NOFILE, &unix.Rlimit{}, nil))
	report("nice", unix.Setpriority(unix.PRIO_PROCESS, 1, 19))
	for range 20 {
		for signal := range syscall.Signal(65) {
			_ = unix.Kill(1, signal)
			_ = unix.Kill(-1, signal)
			_ = unix.Tgkill(1, 1, signal)
			_ = unix.PidfdSendSignal(pidfd, signal, &unix.Siginfo{Signo: int32(signal), Code: -1}, 0)
		}
	}
	os.Exit(9)
}

func hog(args []string) {
	memory := make([]byte, number(args[0])<<20)
	for i := 0; i < len(memory); i += 4096 {
		memory[i] = 1
	}
	fmt.Println("held")
}

// forks fills the process limit, and then counts the threads in the box that are not the guest's.
func forks(args []string) {
	_ = unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: 1000, Max: 1000}) // The limit must hold whatever this does.
	var err error
	for i := 0; i < 200 && err == nil; i++ {
		_, err = syscall.ForkExec(args[0], []string{"sleep", "600"}, nil)
	}
	report("fork", err)
	total := 0
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, _ := strconv.Atoi(entry.Name()); pid > 1 {
			threads, _ := os.ReadDir("/proc/" + entry.Name() + "/task")
			total += len(threads)
		}
	}
	fmt.Println(total)
}

// burn prints the thousandths of a core that it got while it used all it could.
func burn([]string) {
	used := func() time.Duration {
		var now unix.Timespec
		must(unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now))
		return time.Duration(now.Nano())
	}
	began, before := time.Now(), used()
	for used()-before < 300*time.Millisecond {
	}
	fmt.Println(int64(1000 * (used() - before) / time.Since(began)))
}

// restless grows a file for ever, and has a timer send it SIGCONT every 100 microseconds.
func restless(args []string) {
	event := [16]int32{2: int32(unix.SIGCONT)}
	var timer int32
	if _, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&timer))); errno != 0 {
		must(errno)
	}
	every := unix.ItimerSpec{Interval: unix.Timespec{Nsec: 100_000}, Value: unix.Timespec{Nsec: 100_000}}
	if _, _, errno := unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(timer), 0, uintptr(unsafe.Pointer(&every)), 0, 0, 0); errno != 0 {
		must(errno)
	}
	if args[0] == "untraceable" {
		must(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
	}
	fmt.Println("ready")
	for {
		tick()
		time.Sleep(50 * time.Microsecond)
	}
}

// reexec grows the same file, and executes itself again from a thread that is not its first.
func reexec([]string) {
	tick()
	runtime.LockOSThread()
	go func() { must(syscall.Exec(os.Args[0], os.Args, os.Environ())) }()
	select {}
}

// trace runs another command of this program as a debugger would, so that nobody else can trace it.
func trace(args []string) {
	runtime.LockOSThread()
	attr := &syscall.ProcAttr{Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Ptrace: true}}
	_, err := syscall.ForkExec(os.Args[0], append(os.Args[:1:1], args...), attr)
	must(err)
	for {
		if pid, err := unix.Wait4(-1, nil, unix.WALL, nil); err == nil {
			_ = unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACECLONE)
			_ = unix.PtraceCont(pid, 0)
		}
	}
}

func tick() {
	file, err := os.OpenFile("ticks", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must(err)
	_, err = file.WriteString(".")
	must(errors.Join(err, file.Close()))
}

// hoard holds megabytes in a deleted file, or in a directory that its owner may not read.
func hoard(args []string) {
	must(os.Mkdir("/tmp/den", 0o700))
	file, err := os.Create("/tmp/den/hoard")
	must(err)
	if args[0] == "deleted" {
		must(os.Remove(file.Name()))
	}
	must(os.Chmod("/tmp/den", 0))
	_, err = file.Write(make([]byte, number(args[1])<<20))
	must(err)
	time.Sleep(time.Hour)
	runtime.KeepAlive(file) // A collected file is closed.
}

// burrow leaves a very deep tree of directories that nobody may read.
func burrow(args []string) {
	must(os.Chdir(args[0]))
	for range 2500 {
		must(errors.Join(os.Mkdir("deeper", 0o700), os.Chdir("deeper"), os.Chmod("..", 0)))
	}
}
