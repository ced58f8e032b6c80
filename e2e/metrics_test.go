package e2e

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestAMonitoredServiceOutlivesItsBus(t *testing.T) {
	t.Parallel()
	f := fleetOf(t, 1)
	acme := f.addTenant("acme")
	monitored := func(service, member string) string {
		p := f.start(nil, "serve", service, "--creds", f.creds(member), "--metrics", "127.0.0.1:0")
		p.printed("serving metrics")
		address := regexp.MustCompile(`"address":"([^"]+)"`).FindStringSubmatch(p.stderr.String())[1]
		f.bailey("serve", "health", address, "--wait", hang.String()).exits(0)
		return address
	}
	shows := func(address, line string) {
		t.Helper()
		eventually(t, "the metrics have "+line, func() bool {
			response, err := http.Get("http://" + address + "/metrics")
			must(t, err)
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return strings.Contains(string(body), "\n"+line+"\n")
		})
	}
	checker, standby := monitored("checker", "checker-2"), monitored("auditor", "auditor-2")
	f.bailey("serve", "checker", "--creds", f.creds("checker-2"), "--metrics", checker).exits(2).says("cannot serve metrics")
	acme.box("true").exits(0)
	shows(checker, `bailey_runs_ended_total{outcome="GoalMet",refused="false",tenant="acme"} 1`)
	shows(checker, `bailey_stream_up{service="checker"} 1`)
	shows(standby, `bailey_standby{service="auditor"} 1`)

	f.running["n1"].signal(syscall.SIGTERM)
	f.running["n1"].wait()
	shows(checker, `bailey_bus_connected{service="checker"} 0`)
	f.bailey("serve", "health", checker).exits(1).says("disconnected")
	f.bailey("serve", "health", checker, "--live").exits(0)
	f.startNode("n1")
	f.bailey("serve", "health", checker, "--wait", hang.String()).exits(0)
}
