// Command runsc is a stand-in that fails in the way that its build names.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"time"
)

// fault is set by the linker, since a sandbox is given no variable and no file of the test's.
var fault string

func main() {
	switch {
	case fault == "crash":
		fmt.Fprintln(os.Stderr, "the platform\x1b is\nnot supported")
		os.Exit(128)
	case fault == "garbage":
		_, _ = os.Stdin.WriteString("this is no frame of the protocol, nor is this")
	case os.Args[1] != "child":
		_ = exec.Command(os.Args[0], "child").Start()
	}
	time.Sleep(time.Hour)
}
