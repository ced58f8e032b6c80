package e2e

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
)

const noNetwork = "effect `net` needs network ≥ `allowlist` but the grant only provides `none`"

const fetcher = `import "std.net" as net
fn main() -> [net] Result[Str, Str] { fetch() }
fn fetch() -> [net] Result[Str, Str] { net.get("%s") }
`

func TestEitherGateAloneStopsALexProgram(t *testing.T) {
	sealed(t, func(t *testing.T, n *internet) {
		site := n.site(t, hello)
		address := site.Addr.String()
		program := fmt.Sprintf(fetcher, "http://"+address+"/hello?key=k")
		const fetched = `{"$variant":"Ok","args":["hello\n"]}` + "\n"

		w := newWorld(t, n.trust())
		w.write("src/get.lex", program)
		w.write("closed.yaml", "grant: {filesystem: ReadWrite, network: None, exec: Sandboxed}\n")
		checked := w.bailey("check", "--grant=closed.yaml", "src/get.lex").exits(8).says(noNetwork, "src/get.lex:3:", "^")
		// The second has no walls at all.
		for _, rung := range []string{"--rung=namespace", "--simulated"} {
			if ran := w.bailey("run", rung, "src/get.lex").exits(8).prints(""); ran.stderr != checked.stderr {
				t.Errorf("%s\ndiffers from %s", ran, checked)
			}
			w.neverStarted("last")
		}
		w.bailey("audit", "export", "last").says(noNetwork, `"findings"`)
		w.bailey("run", asJSON, "--detach", "src/get.lex").exits(8).says(noNetwork, `"findings"`).fails(refused, "lex_refused")

		c := newCluster(t)
		c.write("get.lex", program)
		c.write("curl.lex", `import "std.process" as process
fn main() -> [proc] Int { match process.run("curl", ["-s", "http://`+address+`/hello"]) { Ok(ran) => ran.exit_code, Err(_) => -1 } }`)
		run := c.admittingAnything("get.lex").exits(1).lex("Failed")
		if len(run.Denied) != 1 || run.Denied[0].Function != "net.get" || run.Denied[0].Reason != "effect_not_granted" || run.Commands != 0 {
			t.Errorf("got %+v", run)
		}
		// Where the gateway gives leave for the function, the box's own walls still hold.
		run = c.admittingAnything("get.lex", "--allow=other.test").exits(1).lex("Failed")
		if len(run.Denied) != 1 || run.Denied[0].Reason != "not_allowed" || run.Commands != 1 {
			t.Errorf("got %+v", run)
		}
		needProgram(t, "curl")
		const couldNotConnect = "7\n"
		if run = c.admittingAnything("curl.lex").exits(0).lex("GoalMet"); run.Stdout != couldNotConnect {
			t.Errorf("got %+v", run)
		}
		if site.Connections() != 0 {
			t.Fatalf("the site had %d connections", site.Connections())
		}

		run = w.bailey("run", asJSON, "--exec=none", "--allow="+address, "src/get.lex").exits(0).lex("GoalMet")
		if run.Stdout != fetched || !slices.Equal(run.Hosts, []string{address}) || site.Connections() != 1 {
			t.Errorf("got %+v", run)
		}
		if got := w.lexEffects("last"); !slices.Equal(got, []string{"net.get http://" + address + "/hello"}) {
			t.Errorf("the chain allowed %q", got)
		}
		w.write("tls.lex", fmt.Sprintf(fetcher, "https://site.test/hello"))
		w.bailey("run", "--exec=none", "--http=GET site.test/hello", mapped("site.test", site), "tls.lex").exits(0).prints(fetched).says("1 API call, 1 command")
	})
}

// admittingAnything runs a program with a double in the checker's place. That
// repeats the verdict which the checker gave on a command with the same flags.
func (c *cluster) admittingAnything(program string, flags ...string) result {
	c.t.Helper()
	honest := c.box("true", append(flags, asJSON)...).exits(0).run().RunID
	verdict := string(c.stored("BAILEY_RUNS", "bailey.event.local."+honest+".checker")[0].Data)
	c.pause("checker")
	defer c.resume("checker")

	const requests = "bailey.request.local.*"
	before := len(c.stored("BAILEY_RUNS", requests))
	cli := c.start(nil, slices.Concat([]string{"run", asJSON}, flags, []string{program})...)
	eventually(c.t, "the run is requested", func() bool { return len(c.stored("BAILEY_RUNS", requests)) > before })
	request := c.stored("BAILEY_RUNS", requests)[before]
	id := strings.TrimPrefix(request.Subject, "bailey.request.local.")
	digest := fmt.Sprintf(`"request_digest":"%x"`, sha256.Sum256(bound("bailey.request.v1", request.Subject, request.Data)))
	verdict = regexp.MustCompile(`"request_digest":"\w+"`).ReplaceAllString(verdict, digest)
	verdict = strings.NewReplacer(honest, id, `"static_check":"none"`, `"static_check":"lex"`).Replace(verdict)

	seed, err := hex.DecodeString(parse[struct{ Seed string }](c.t, c.sh("cat "+c.home+"/keys/checker.key").stdout).Seed)
	must(c.t, err)
	key, subject := ed25519.NewKeyFromSeed(seed), "bailey.event.local."+id+".checker"
	signature := ed25519.Sign(key, bound("bailey.message.v1", subject, []byte(verdict)))
	c.publish(subject, verdict, nats.Header{"Bailey-Signature": {fmt.Sprintf("%x %x", key.Public(), signature)}})
	return cli.wait()
}

// bound is what docs/events.md has hashed or signed for a message.
func bound(domain, subject string, body []byte) []byte {
	sum := sha256.Sum256(body)
	return append([]byte(domain+"\x00"+subject+"\x00"), sum[:]...)
}

func TestAStockClientRunsALexProgram(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	const program = `"lex": {"main": "Twice.lex", "files": {"Twice.lex": "fn twice(n :: Int) -> Int { n * 2 }"}, "function": "twice", "args": [21]}`
	c.publish("bailey.request.local.job", strings.Replace(request("job", "", ""), `"argv": ["sh", "-c", ""]`, program, 1), nil)
	c.chain("job")
	if run := c.bailey("wait", "job", asJSON).exits(0).lex("GoalMet"); run.Stdout != "42\n" || strings.Join(run.Command, " ") != "Twice.lex twice 21" {
		t.Errorf("got %+v", run)
	}
}
