package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/internal/lazy"
)

var (
	labelName  = lazy.Regexp(`^[a-z0-9][a-z0-9._/-]*$`)
	labelValue = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
)

// LabelName is the left side of a label, such as "region".
type LabelName string

// LabelValue is the right side of a label, such as "eu".
type LabelValue string

// Labels are what a host is, or what a manifest requires its host to be. They are never changed in place.
type Labels map[LabelName]LabelValue

func parseLabelName(text string) (LabelName, error) {
	if len(text) > MaxLabelSize || !labelName().MatchString(text) {
		return "", invalid("%.80q is not a label's name", text).Fix("use up to %d of a-z 0-9 . _ / -, starting with a letter or digit", MaxLabelSize)
	}
	return LabelName(text), nil
}

func parseLabelValue(text string) (LabelValue, error) {
	if len(text) > MaxLabelSize || !labelValue().MatchString(text) {
		return "", invalid("%.80q is not a label's value", text).Fix("use up to %d of A-Z a-z 0-9 . _ -, starting with a letter or digit", MaxLabelSize)
	}
	return LabelValue(text), nil
}

// ParseLabels reads "name=value,name=value". Its errors are of type *problem.Problem.
func ParseLabels(text string) (Labels, error) {
	labels := Labels{}
	for item := range strings.SplitSeq(text, ",") {
		left, right, paired := strings.Cut(item, "=")
		if !paired {
			return nil, invalid("%.80q is not a label", item).Fix("write NAME=VALUE, as in region=eu, with commas between several")
		}
		name, badName := parseLabelName(strings.TrimSpace(left))
		value, badValue := parseLabelValue(strings.TrimSpace(right))
		if err := cmp.Or(badName, badValue); err != nil {
			return nil, err
		}
		if other, twice := labels[name]; twice && other != value {
			return nil, invalid("the label %s is both %s and %s", name, other, value).Fix("keep one of the two")
		}
		labels[name] = value
	}
	if f := labels.check(); f != nil {
		return nil, f.problem
	}
	return labels, nil
}

// String is the form that ParseLabels reads, in the order of the names.
func (l Labels) String() string {
	if len(l) == 0 {
		return ""
	}
	var items []string
	for _, name := range l.names() {
		items = append(items, string(name)+"="+string(l[name]))
	}
	return strings.Join(items, ",")
}

// Over returns l, with those of under's labels whose names it lacks.
func (l Labels) Over(under Labels) Labels {
	if len(under) == 0 {
		return l
	}
	both := maps.Clone(under)
	maps.Copy(both, l)
	return both
}

// Has reports whether l holds every one of the wanted labels.
func (l Labels) Has(wanted Labels) bool {
	for name, value := range wanted {
		if l[name] != value {
			return false
		}
	}
	return true
}

func (l Labels) names() []LabelName { return slices.Sorted(maps.Keys(l)) }

func (n LabelName) field() field { return field("labels").dot(string(n)) }

func (l Labels) check() *fault {
	for _, name := range l.names() {
		if broken := checkCanonical("labels", name, string(name), parseLabelName); broken != nil {
			return broken
		}
		if broken := checkCanonical(name.field(), l[name], string(l[name]), parseLabelValue); broken != nil {
			return broken
		}
	}
	return checkCount("labels", len(l), MaxLabels)
}

func (l Labels) hashed() canonical {
	all := members{}
	for name, value := range l {
		all[string(name)] = canonicalText(value)
	}
	return all.object()
}

// narrowLabels lets a child require more of its host, since that leaves it fewer.
func narrowLabels(parent, child Manifest) error {
	for _, name := range parent.Labels.names() {
		if asked, pinned := child.Labels[name], parent.Labels[name]; asked != pinned {
			return widens(name.field(), string(asked), fmt.Sprint("only ", pinned)).Fix("leave %s out, or have it changed in the parent", name.field())
		}
	}
	if f := checkCount("labels", len(child.Labels), MaxLabels); f != nil {
		return f.problem.Fix("remove some: the parent's %d are added to them", len(parent.Labels))
	}
	return nil
}

// readLabels takes a number or a truth value as it is written, so that gpu: true needs no quotes.
func readLabels(out *Labels) reader {
	return func(v value) error {
		if v.kind != kindObject {
			return v.wrongKind(kindObject, "put each value under its name, as in labels: {region: eu}")
		}
		for _, p := range v.pairs {
			if isComment(p.key.text) {
				continue
			}
			var name LabelName
			if err := parsed(&name, parseLabelName)(value{p.key, v.field, v.places}); err != nil {
				return err
			}
			if first, twice := v.places[name.field()]; twice {
				return p.key.at.mark(invalid("duplicate field %s, first given at line %d, column %d", name.field(), first.line, first.column).
					Fix("keep one of the two"))
			}
			var text LabelValue
			if err := parsed(&text, parseLabelValue)(v.child(p.value, name.field())); err != nil {
				return err
			}
			if *out == nil {
				*out = Labels{}
			}
			(*out)[name] = text
		}
		return nil
	}
}
