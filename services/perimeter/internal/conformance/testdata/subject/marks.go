package main

import (
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

const (
	markKey    = 0xba11e7
	markSocket = "@bailey-test-mark"
)

// mark leaves its mark on what the kernel keeps outside files, and stays.
func mark([]string) {
	ipc(unix.IPC_CREAT | 0o666)
	_, err := net.Listen("unix", markSocket)
	report("abstract", err)
	_, err = unix.AddKey("user", "mark", []byte("mark"), unix.KEY_SPEC_USER_KEYRING)
	fmt.Println("keyring", err == nil)
	time.Sleep(time.Hour)
}

// marks looks for what mark leaves.
func marks([]string) {
	ipc(0)
	_, err := net.Dial("unix", markSocket)
	report("abstract", err)
	_, err = unix.KeyctlSearch(unix.KEY_SPEC_USER_KEYRING, "user", "mark", 0)
	fmt.Println("keyring", err == nil)
}

func ipc(flags uintptr) {
	report("shm", call(unix.SYS_SHMGET, markKey, 4096, flags))
	report("sem", call(unix.SYS_SEMGET, markKey, 1, flags))
	report("msg", call(unix.SYS_MSGGET, markKey, flags))
}
