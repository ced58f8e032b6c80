//go:build !linux

package parcel

import (
	"io/fs"
	"os"
)

func createNameless(*os.Root, string, fs.FileMode) (*os.File, func() error) { return nil, nil }
