package manifest_test

import (
	"testing"

	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// checkSpellings takes the canonical form of each text, or "" if it is refused.
func checkSpellings[T interface{ String() string }](t *testing.T, parse func(string) (T, error), cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		got, err := parse(text)
		if want == "" && !problem.Is(err, manifest.ReasonInvalid) || want != "" && (err != nil || got.String() != want) {
			t.Errorf("%q gave %v, %v; want %q", text, got, err, want)
		}
	}
}

func TestParseBytes(t *testing.T) {
	checkSpellings(t, manifest.ParseBytes, map[string]string{
		"512M": "512M", "512mb": "512M", "2 G": "2G", "1.5GiB": "1536M", "1Gi": "1G", "1048576": "1M", "1025": "1025", "1e3": "1000", "1.1K": "1126", "1P": "1P",
		"": "", "0": "", "0G": "", "-1G": "", "1.5": "", "1,5G": "", "G": "", "2P": "", "1X": "", "010": "", "1e999": "", "18446744073709551617": "",
	})
}

func TestParseCPUs(t *testing.T) {
	checkSpellings(t, manifest.ParseCPUs, map[string]string{
		"2": "2", "1.50": "1.5", ".5": "0.5", "1.001": "1.001",
		"": "", "0": "", "-1": "", "0.0001": "", "1,5": "", "1/2": "", "NaN": "", "500m": "", "4294967.297": "",
	})
}

func TestParseFloor(t *testing.T) {
	checkSpellings(t, manifest.ParseFloor, map[string]string{
		"namespace": "Namespace", "gVisor": "Gvisor", "micro-vm": "MicroVm", "": "", "none": "", "firecracker": "",
	})
}
