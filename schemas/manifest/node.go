package manifest

// node is a JSON or YAML value with its place in the document. Both readers
// produce it, so one decoder applies the same rules to both formats.
type node struct {
	kind kind
	at   position
	// text is a string's value, or the literal of a number or a boolean.
	text  string
	items []node
	pairs []pair
}

// pair is one field of an object. Duplicates are kept, to be reported.
type pair struct{ key, value node }

// kind is a type of value, worded for a message.
type kind string

const (
	kindNull   kind = "null"
	kindBool   kind = "true or false"
	kindNumber kind = "a number"
	kindText   kind = "text"
	kindList   kind = "a list"
	kindObject kind = "a set of fields"
)

func tooDeep(at position) error {
	return at.mark(invalid("values are nested more than %d deep", MaxDepth).Fix("flatten or remove this value"))
}

// paired groups keys and values that alternate.
func paired(values []node) []pair {
	pairs := make([]pair, len(values)/2)
	for i := range pairs {
		pairs[i] = pair{values[2*i], values[2*i+1]}
	}
	return pairs
}
