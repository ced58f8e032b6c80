// Package files moves a client's files inside a box, as wire.FilesCommand describes.
package files

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"

	"github.com/bailey-runtime/bailey/internal/parcel"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/schemas/visit"
)

// Main carries out one order in the current directory, and returns the exit status.
func Main(order string) int {
	err := run(order)
	if err == nil {
		return 0
	}
	why := problem.From(err).Clipped()
	why.Reason = cmp.Or(why.Reason, visit.Broken)
	_ = json.NewEncoder(os.Stderr).Encode(why) // The status still tells.
	return why.Code.ExitStatus()
}

func run(text string) error {
	var order visit.File
	if err := json.Unmarshal([]byte(text), &order); err != nil {
		return problem.Invalid(visit.BadOrder, "reading the order: %v", err)
	}
	if err := (visit.Order{File: &order}).Check(); err != nil {
		return err
	}
	var err error
	if order.Path, err = visit.Local(order.Path); err != nil {
		return err
	}
	root, err := os.OpenRoot(".")
	if err != nil {
		return parcel.Explain(visit.Workspace, err)
	}
	defer root.Close()
	if order.Verb != visit.Write {
		return parcel.Serve(parcel.Disk{Root: root}, order, os.Stdout)
	}
	unix.Umask(0)
	return parcel.Explain(order.Path, write(root, order, untilSignal(os.Stdin)))
}

func write(root *os.Root, order visit.File, from io.Reader) error {
	name, err := parcel.Resolve(parcel.Disk{Root: root}, order.Path)
	if err != nil {
		return err
	}
	if order.Tree {
		_, err := parcel.ReceiveTree(root, name, parcel.Tree{Mode: cmp.Or(order.Mode, 0o755)}, from)
		return err
	}
	return parcel.ReceiveFile(root, name, parcel.File{Size: order.Size, Mode: cmp.Or(order.Mode, 0o644), Chmod: order.Mode != 0}, from)
}

// untilSignal turns a signal into a failed read, so that the write clears up after itself.
func untilSignal(input io.Reader) io.Reader {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGHUP, unix.SIGTERM, unix.SIGINT)
	from, to := io.Pipe()
	go func() {
		to.CloseWithError(problem.Failed(visit.Interrupted, "the write was ended by a signal: %v", <-signals).Fix("copy it again"))
	}()
	go func() {
		_, err := io.Copy(to, input)
		to.CloseWithError(err)
	}()
	return from
}
