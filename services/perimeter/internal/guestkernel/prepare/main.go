// Command prepare fills a cache for the tests that boot virtual machines, and
// prints the kernel's image, initramfs and release, one to a line.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/guestkernel"
)

func main() {
	var config guestkernel.Config
	flag.StringVar(&config.Cache, "cache", "", "the cache `directory`")
	flag.StringVar(&config.Own, "kernel", "", "the `path` of a kernel, as for bailey serve")
	flag.StringVar(&config.Guest, "guest", "", "the `path` of the program to be /init")
	flag.Parse()
	kernel, err := guestkernel.Prepare(context.Background(), config)
	if err != nil {
		p := problem.From(err)
		fmt.Fprintf(os.Stderr, "%s\n%s\n", p.Message, p.Hint)
		os.Exit(p.Code.ExitStatus())
	}
	fmt.Printf("%s\n%s\n%s\n", kernel.Image, kernel.Initramfs, kernel.Release)
}
