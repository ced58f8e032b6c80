package commands

import (
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/route"
)

// DeleteAll is in every registry, so that the gate on classes can be tried on
// any host. It has no program, and no file can give it one.
const DeleteAll manifest.CommandName = "fs.delete_all"

func deleteAll() (Command, error) {
	schema, err := compile(nil)
	return Command{Name: DeleteAll, Class: route.IrreversibleConsequential, schema: schema}, err
}
