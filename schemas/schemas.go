// Package schemas holds the JSON Schemas of the manifest and of every event.
// The Go form of the same contract is in the packages below it.
package schemas

import "embed"

// JSON holds json/manifest.schema.json, and json/TYPE.schema.json for each
// event type. An event's schema describes the whole CloudEvent.
//
//go:embed json/*.schema.json
var JSON embed.FS

// AsyncAPI is the AsyncAPI 3 document of the bus. It refers to the files of JSON.
//
//go:embed asyncapi.yaml
var AsyncAPI string
