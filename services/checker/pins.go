package checker

import (
	"slices"

	"github.com/bailey-runtime/bailey/schemas/event"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// checkPins makes sure that each tool is fixed, and is what the manifest says that it is.
func checkPins(r event.RunRequested) error {
	pins := map[manifest.ToolName]event.ToolPin{}
	for _, pin := range r.Tools {
		if _, known := r.Manifest.Tools[pin.Name]; !known {
			return badPin(pin.Name, "is pinned, but the manifest has no such tool")
		}
		if _, twice := pins[pin.Name]; twice {
			return badPin(pin.Name, "is pinned twice")
		}
		pins[pin.Name] = pin
	}
	for _, name := range r.Manifest.ToolNames() {
		if why := mismatch(r.Manifest.Tools[name], pins[name]); why != "" {
			return badPin(name, why)
		}
	}
	return nil
}

func mismatch(tool manifest.Tool, pin event.ToolPin) string {
	stated, given := tool.Image.Pin(), pin.ImageDigest
	switch c := pin.Capsule; {
	case tool.Image == "" && !given.IsZero():
		return "has an image_digest, but no image of its own"
	case tool.Image != "" && stated.IsZero() && given.IsZero():
		return "has an image that is not pinned"
	case !stated.IsZero() && !given.IsZero() && stated != given:
		return "has an image_digest other than the one in its image's name"
	case tool.Capsule != "" && c == nil:
		return "is a capsule, but the request holds no contract and archive for it"
	case c == nil:
		return ""
	case tool.Capsule == "":
		return "is no capsule, but the request holds one for it"
	case c.InstallOnly:
		return "is marked install_only"
	case !slices.Equal(c.Words(), event.CapsuleCall(tool.Command).Words()):
		return "has an entry point or arguments other than its command"
	}
	if err := pin.Capsule.Validate(); err != nil {
		return "cannot be called: " + err.Error()
	}
	return ""
}

func badPin(name manifest.ToolName, why string) error {
	return problem.Invalid(event.BadRequest, "the tool %.80q %s", name, why).
		Fix("correct the manifest's tool; `bailey run` and the Go client then fill in the request's tools from it")
}
