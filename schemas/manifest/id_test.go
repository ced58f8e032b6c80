package manifest_test

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

func TestLexOSManifestsKeepTheirIDs(t *testing.T) {
	var vectors []struct {
		Manifest manifest.Manifest
		ID       digest.Digest
	}
	if err := json.Unmarshal(readFile(t, "testdata/lex-os-vectors.json"), &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("%d vectors, %v", len(vectors), err)
	}
	for _, v := range vectors {
		if got := v.Manifest.ID(); got != v.ID {
			t.Errorf("got %s, want %s", got, v.ID)
		}
	}
}

// hashedV1 is the exact text that each fixture's id covers. Ids are recorded in
// audit chains, so neither a fixture nor its text may ever change.
var hashedV1 = map[string]string{
	"minimal.json": `{"actuation":null,"budget":{"max_api_calls":null,"max_commands":null,"max_money_cents":null,"wall_clock_secs":null},` +
		`"done_signal":null,"egress":[],"goal":"","grant":{"exec":1,"filesystem":2,"network":0},"isolation_floor":null}`,
	"everything.yaml": `{"actuation":null,"allow_no_boundary":true,` +
		`"budget":{"max_api_calls":null,"max_commands":null,"max_money_cents":0,"wall_clock_secs":900},` +
		`"done_signal":"DONE","egress":["*.example.com","registry.example:8443"],"goal":"Répare les tests.\nThen say so.\n",` +
		`"grant":{"exec":1,"filesystem":2,"network":2},"isolation_floor":"namespace","mounts":["/opt/data","/opt/tools"],` +
		`"recovery":{"checkpoint_every_secs":0,"max_reprovisions":5},` +
		`"resources":{"disk":2147483648,"memory":1610612736,"millicpus":500,"pids":128},"rung":"gvisor"}`,
	"edge.yaml": `{"actuation":null,"budget":{"max_api_calls":null,"max_commands":null,"max_money_cents":500,"wall_clock_secs":null},` +
		`"commands":["mail.send"],"done_signal":null,"egress":["api.example.com","models.internal:8443"],` +
		`"expected_denials":[{"host":"telemetry.example.com"}],"goal":"","grant":{"exec":1,"filesystem":2,"network":2},` +
		`"hosts":["models.internal:10.0.0.5"],"http":[` +
		`{"class":"irreversible-bounded","host":"api.example.com","methods":["POST"],"path":"/v1/search","price":5000},` +
		`{"host":"api.example.com","methods":["GET","HEAD"],"path":"/v1/**"}],"isolation_floor":null,"metered":["models.internal:8443"],` +
		`"prices":[{"cache_read":0,"context_tokens":128000,"input":250000,"model":"small","output":1250000}],"secrets":["MODEL_KEY","SEARCH_KEY"]}`,
	"tools.yaml": `{"actuation":null,"budget":{"max_api_calls":null,"max_commands":null,"max_money_cents":null,"wall_clock_secs":null},` +
		`"done_signal":null,"egress":[],"goal":"","grant":{"exec":1,"filesystem":1,"network":0},"isolation_floor":null,` +
		`"signers":["d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"],"tools":{` +
		`"pdf":{"archive":"pdf.tar.gz","capsule":"pdf.json","command":["bin/text","2"],"description":"Text of a PDF","limits":{"actuation":null,` +
		`"budget":{"max_api_calls":null,"max_commands":null,"max_money_cents":null,"wall_clock_secs":30},"done_signal":null,"egress":[],"goal":"",` +
		`"grant":{"exec":0,"filesystem":1,"network":0},"image":"debian:13","isolation_floor":"gvisor"}}}}`,
	"robot.json": `{"actuation":{"arm":{"max_force_n":15.0,"max_velocity_mps":0.25,` +
		`"workspace_m":[{"max":0.5,"min":-0.5},{"max":1.0,"min":-1.0},{"max":0.75,"min":1e-6}]},` +
		`"gripper":{"max_grip_force_n":20.0},"skills":["move_to","grasp"]},` +
		`"budget":{"max_api_calls":0,"max_commands":5,"max_money_cents":0,"wall_clock_secs":60},` +
		`"done_signal":null,"egress":[],"goal":"stack","grant":{"exec":0,"filesystem":0,"network":0},"isolation_floor":"namespace"}`,
}

func TestVersion1FixturesKeepTheirIDs(t *testing.T) {
	for name, hashed := range hashedV1 {
		m := parse(t, string(readFile(t, filepath.Join("testdata/v1", name))))
		if got, want := m.ID(), digest.Of([]byte("lex.os.manifest.v1"+hashed)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
