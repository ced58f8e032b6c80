package load

import (
	"path"

	"github.com/bailey-runtime/bailey/schemas/lexicon"
)

// Tree is a set of files that is closed: no path leads out of it.
type Tree interface {
	// Find returns the one name of the file at a path from the top, or else fs.ErrNotExist or another reason.
	Find(path string) (name string, size int64, err error)
	// Read takes a name that Find gave.
	Read(name string) (string, error)
}

// FromTree is FromDisk for a program that may import only from t. Files are
// named from its top.
func FromTree(t Tree, main string) (lexicon.Bundle, error) {
	g := newGatherer(closed{t}, main)
	g.home = "."
	return g.finish(g.addMain(main), main, ".")
}

type closed struct{ Tree }

func (c closed) find(dir, rel string) (string, error) {
	if !path.IsAbs(rel) {
		// Not Join, which would take ".." back over a link.
		rel = dir + "/" + rel
	}
	name, _, err := c.Find(rel)
	return name, err
}

func (c closed) read(name string, limit int) (string, error) {
	switch _, size, err := c.Find(name); {
	case err != nil:
		return "", err
	case size > int64(limit):
		return "", errTooLarge
	}
	return c.Read(name)
}
