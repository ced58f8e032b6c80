package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestStockClientsSubmitAndFollowWithATenantsCredential(t *testing.T) {
	t.Parallel()
	needProgram(t, "jq")
	cli, python := installed(t, "nats-cli", true), installed(t, "nats-py", true)
	examples, err := filepath.Abs("../examples")
	must(t, err)
	f := fleetOf(t, 1)
	f.addTenant("acme")
	f.bailey("cluster", "add", "tenant", "strict").exits(0)
	for name, example := range map[string][]string{
		"nats-cli": {"PATH=" + cli + "/bin:/usr/bin:/bin", examples + "/nats-cli/submit.sh"},
		"python":   {python + "/bin/python", examples + "/python/submit.py"},
	} {
		t.Run(name, func(t *testing.T) {
			f := f.in(t)
			submit := func(tenant string, argv ...string) result {
				return f.exec(nil, "env", append(append(example, f.creds(tenant)), argv...)...)
			}
			r := submit("tenant-acme", "printf", "[%s]", `{{Count}} "a"`, "", "--arg").exits(0)
			r.says("0 accepted bailey.run.requested.v1\n", "accepted bailey.box.starting.v1\n", "sealed: GoalMet\n")
			run, acme := strings.Fields(r.stdout)[1], f.as("tenant-acme")
			acme.bailey("logs", run).prints(`[{{Count}} "a"][][--arg]`)
			acme.bailey("audit", "verify", run).exits(0)

			submit("tenant-strict", "true").exits(1).says("accepted bailey.run.refused.v1\n", "sealed: Failed\n", "PRECONDITION_FAILED")
		})
	}
}
