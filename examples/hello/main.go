// Hello runs a command in a box through the Go client, shows what it changed,
// and checks the record. It needs bailey on PATH.
//
//	go run ./examples/hello
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

func main() {
	if err := hello(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func hello(ctx context.Context) error {
	c, err := client.Connect(ctx, client.Options{})
	if err != nil {
		return err
	}
	defer c.Close()

	m := manifest.Default()
	m.Goal.Description = "say hello"
	m.Budget.WallClockSecs = new(uint64(60))
	run, err := c.Submit(ctx, client.Job{
		Manifest: m,
		Argv:     []string{"sh", "-c", `echo "my goal: $BAILEY_GOAL" | tee note.txt`},
		Attach:   true,
	})
	if err != nil {
		return err
	}
	status, err := run.Follow(ctx, client.Watcher{Stdout: os.Stdout, Stderr: os.Stderr})
	if err != nil {
		return err
	}
	if status.Refused {
		return fmt.Errorf("%w (%s)", status.Problem, status.Problem.Hint)
	}
	fmt.Printf("%s on %s, audit verified: %v\n", status.Outcome, status.Rung, status.AuditVerified)
	return c.Diff(ctx, status, os.Stdout)
}
