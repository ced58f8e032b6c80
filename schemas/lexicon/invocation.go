package lexicon

import (
	"cmp"
	"encoding/json"
)

// DefaultFunction is called if an invocation names none.
const DefaultFunction = "main"

// Invocation is a program's sources, and the call that runs it.
type Invocation struct {
	// Main is the path of the file that declares Function.
	Main string `json:"main"`
	// Files maps each slash-separated path to its text. Exactly one of Files and Packed is set.
	Files map[string]string `json:"files,omitempty"`
	// Links go with Files, for the imports that are not plain relative paths, such as a package's.
	Links []Link `json:"links,omitempty"`
	// Packed holds both, as Bundle.Pack writes them.
	Packed string `json:"packed,omitempty"`
	// Function is main if it is left out.
	Function string `json:"function,omitempty"`
	// Args holds one JSON value for each of the function's parameters.
	Args []json.RawMessage `json:"args,omitempty"`
	// Argv is what io.argv returns.
	Argv []string `json:"argv,omitempty"`
}

// Link says that Import, as it is written in File, means the file Target.
type Link struct {
	File   string `json:"file"`
	Import string `json:"import"`
	Target string `json:"target"`
}

// Invoke returns the call of one of b's functions, with the sources unpacked.
func (b Bundle) Invoke(function string, args []json.RawMessage) Invocation {
	in := Invocation{Main: b.Main, Files: b.Files, Function: function, Args: args}
	for _, link := range b.links() {
		in.Links = append(in.Links, Link{File: link.File, Import: link.Path, Target: b.Links[link]})
	}
	return in
}

// Entry is the name of the function to call.
func (in Invocation) Entry() string { return cmp.Or(in.Function, DefaultFunction) }

// Bundle returns the sources, unpacked and valid.
func (in Invocation) Bundle() (Bundle, error) {
	if in.Packed == "" {
		bundle := Bundle{Main: in.Main, Files: in.Files, Links: map[Import]string{}}
		for _, link := range in.Links {
			bundle.Links[Import{File: link.File, Path: link.Import}] = link.Target
		}
		if len(bundle.Links) < len(in.Links) {
			return bundle, badBundle("the program has two links for one import")
		}
		return bundle, bundle.Validate()
	}
	bundle, err := Unpack(in.Packed)
	if err == nil && bundle.Main != in.Main {
		err = badBundle("the program's main file is %.200q, but that of its packed sources is %.200q", in.Main, bundle.Main).
			Fix("name the same file in both")
	}
	return bundle, err
}

// Words is the invocation as it is typed after `bailey run`.
func (in Invocation) Words() []string {
	words := []string{in.Main}
	if in.Function != "" || len(in.Args) > 0 {
		words = append(words, in.Entry())
	}
	for _, arg := range in.Args {
		words = append(words, string(arg))
	}
	if len(in.Argv) > 0 {
		words = append(append(words, "--"), in.Argv...)
	}
	return words
}
