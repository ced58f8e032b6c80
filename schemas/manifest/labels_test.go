package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/manifest"
)

func TestParseLabels(t *testing.T) {
	if got, err := manifest.ParseLabels("region=eu, gpu = A100,region=eu"); err != nil || got.String() != "gpu=A100,region=eu" {
		t.Errorf("got %s, %v", got, err)
	}
	for text, want := range map[string]string{
		"gpu": "not a label", "a=1,": "not a label", "=1": "name", "GPU=1": "name", "a=": "value", "a=b=c": "value", "a=\x1b": "value", "a=1,a=2": "both 1 and 2",
	} {
		if _, err := manifest.ParseLabels(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestChildrenAndToolsStayOnTheirParentsHosts(t *testing.T) {
	ceiling := parse(t, "{grant: {}, labels: {gpu: true}}")
	parent := manifest.Inherit(parse(t, "{grant: {}, labels: {rack: 7}, tools: {t: {command: [a]}}}"), ceiling)
	call, _ := parent.ForTool("t")
	child, err := manifest.Delegate(parent, manifest.Manifest{})
	if err != nil || child.Labels.String() != "gpu=true,rack=7" || call.Labels.String() != "gpu=true,rack=7" {
		t.Errorf("a child has %s, and a tool %s: %v", child.Labels, call.Labels, err)
	}
	if _, err := manifest.Delegate(parent, parse(t, "{grant: {}, labels: {gpu: false}}")); err == nil || !strings.Contains(err.Error(), "labels.gpu") {
		t.Errorf("a child left its parent's hosts: %v", err)
	}
	full := manifest.Manifest{Labels: manifest.Labels{}}
	for i := range manifest.MaxLabels {
		full.Labels[manifest.LabelName(fmt.Sprint(i))] = "x"
	}
	if full.Validate() != nil || manifest.Narrow(ceiling, full) == nil {
		t.Error("the limit does not count the ceiling's labels")
	}
}
