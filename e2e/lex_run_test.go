package e2e

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// lexData is what a run's JSON says of a Lex program.
type lexData struct {
	runData
	Command  []string
	Check    string `json:"static_check"`
	Effects  []string
	Hosts    []string `json:"net_hosts"`
	Commands int      `json:"commands_used"`
	Denied   []struct{ Kind, Function, Target, Reason string }
}

func (r result) lex(outcome string) lexData {
	r.t.Helper()
	r.ended(outcome, 0)
	return parse[envelope[lexData]](r.t, r.stdout).Data
}

// lexEffects lists the functions and targets that a run's chain allowed.
func (w *world) lexEffects(run string) (all []string) {
	w.t.Helper()
	for _, e := range entries(w.t, w.bailey("audit", "export", run).exits(0).stdout) {
		if e.Verdict == "accepted" && e.Event.Type == "bailey.effect.allowed.v1" {
			type asked struct{ Kind, Function, Target string }
			if effect := parse[struct{ Effect asked }](w.t, string(e.Event.Data)).Effect; effect.Kind == "lex" {
				all = append(all, effect.Function+" "+effect.Target)
			}
		}
	}
	return all
}

const copier = `import "std.io" as io
import "std.str" as str

fn main() -> [io] Result[Int, Str] {
  let text := io.read("in.txt")?
  io.write("out.txt", str.to_upper(text))?
  io.print("copied")
  Ok(str.len(text))
}
`

const copied = "copied\n" + `{"$variant":"Ok","args":[6]}` + "\n"

func (w *world) withCopier() *world {
	w.write("copy.lex", copier)
	w.write("in.txt", "hello\n")
	return w
}

// copiesAlone runs the copier with no image, and with leave to start no other program.
func (w *world) copiesAlone(rung string, flags ...string) {
	w.t.Helper()
	args := slices.Concat([]string{"run", asJSON, "--exec=none", "--workspace=."}, flags, []string{"copy.lex"})
	run := w.withCopier().bailey(args...).exits(0).lex("GoalMet")
	if run.Rung != rung || run.Stdout != copied || run.Commands != 2 || run.Check != "lex" || !slices.Equal(run.Effects, []string{"io"}) {
		w.t.Fatalf("got %+v", run)
	}
	w.bailey("diff", run.RunID).exits(0).says("out.txt", "+HELLO")
}

// TestARunInAMachineSurvivesItsMonitor does so in a machine, where the rung is already probed.
func TestOneLexProgramRunsAloneOnEveryRung(t *testing.T) {
	t.Parallel()
	t.Run("namespace", func(t *testing.T) {
		bothUsers(t, func(_ *testing.T, w *world) { w.copiesAlone("namespace", "--pids=8") })
	})
	t.Run("process", func(t *testing.T) {
		t.Parallel()
		newWorld(t).copiesAlone("process", "--simulated")
	})
	t.Run("gvisor", func(t *testing.T) {
		t.Parallel()
		needProgram(t, "runsc")
		newWorld(t).copiesAlone("gvisor", "--floor=gvisor")
	})
}

func TestALexProgramGetsAnImagesVariablesAndNotItsEntryPoint(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ref, _ := startRegistry(t, "").push("app:1", shellImage(t, v1.Config{Entrypoint: []string{"echo"}, Cmd: []string{"entered"}, Env: []string{"K=image"}}))
	w.write("env.lex", "import \"std.env\" as env\nfn main() -> [env] Str { match env.get(\"K\") { Some(v) => v, None => \"\" } }")
	w.bailey("run", "--image", ref, "--exec=none", "--fs=none", "env.lex").exits(0).prints(`"image"` + "\n")
}

func TestALexProgramsEffectsAreCommandsOnTheRecord(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withCopier()
	// A program of the same name on the PATH must not be taken for the interpreter.
	w.sh(`printf '#!/bin/sh\necho impostor' > bailey-guest; chmod +x bailey-guest`)
	w.bailey("run", "--workspace=.", "--env=PATH=/workspace", "copy.lex").exits(0).prints(copied).says("2 commands", "1 file changed")
	if got := w.lexEffects("last"); !slices.Equal(got, []string{"io.read in.txt", "io.write out.txt"}) {
		t.Errorf("the chain allowed %q", got)
	}
	w.bailey("show", "last").says("copy.lex", "the Lex program against it (effects: io)")
	w.bailey("audit", "export", "last").says("str.to_upper(text)")

	run := w.bailey("run", asJSON, "--workspace=.", "--max-commands=1", "copy.lex").exits(124).lex("BudgetExhausted")
	if run.Commands != 1 || run.Stdout != "" {
		t.Errorf("got %+v", run)
	}
	w.bailey("diff", "last").exits(0).omits("HELLO")
	w.sh("rm copy.lex")
	w.bailey("run", "--from=last", "--max-commands=2").exits(0).prints(copied).says("max-commands=2")
	w.bailey("ps").says("copy.lex")

	w.write("spawn.lex", `import "std.process" as process
fn main() -> [proc] Str { match process.run("sh", ["-c", "echo $BAILEY_ATTEMPT"]) { Ok(ran) => ran.stdout, Err(why) => why } }`)
	w.bailey("run", "spawn.lex").exits(0).prints(`"1\n"` + "\n").says("1 command")
	w.bailey("run", "--exec=none", "spawn.lex").exits(8).says("--exec sandboxed")
	key := madeUpKey()
	w.secret("TOKEN", key, "site.test")
	w.write("leak.lex", fmt.Sprintf("fn main() -> Str { %q }", key))
	w.bailey("run", asJSON, "--secret=TOKEN", "leak.lex").exits(2).fails(invalid, "secret_on_record")
	w.box("true").exits(0)
	w.bailey("show", "last").says("held by the box alone")
}

func TestALexProgramGetsItsImportsArgumentsAndInput(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("maths/src/sum.lex", "fn add(a :: Int, b :: Int) -> Int { a + b }")
	w.write("maths/lex.toml", "[package]\nname = \"maths\"\n")
	w.write("app/lex.toml", "[package]\nname = \"app\"\n[dependencies]\nmaths = { path = \"../maths\" }\n")
	w.write("app/util.lex", "fn share(total :: Int, among :: Int) -> Int {\n  total / among\n}")
	w.write("app/main.lex", `import "std.io" as io
import "./util" as util
import "maths/sum" as sum
fn each(n :: Int, to :: { extra :: Int, among :: Int }) -> Int { 1 * util.share(sum.add(n, to.extra), to.among) }
fn heard() -> [io] (Option[Str], List[Str]) { (io.readline(), io.argv()) }
fn main() -> Result[Int, Str] { Err("no luck") }`)
	const main = "app/main.lex"
	w.bailey("run", main, "each", "-4", `{"extra": 10, "among": 2}`).exits(0).prints("3\n")
	w.exec(strings.NewReader("line\n"), "bailey", "run", main, "heard", "--", "-v", "x").exits(0).prints(`[{"$variant":"Some","args":["line"]},["-v","x"]]` + "\n")
	w.bailey("run", main).exits(1).prints(`{"$variant":"Err","args":["no luck"]}` + "\n").says("Failed (exit 1)")
	w.bailey("run", main, "each", "1", `{"extra": 1, "among": 0}`).exits(1).prints("").says("util.lex:2:", "total / among", "^", "main.lex:4:")

	w.bailey("run", main, "each", "1").exits(2).says("each")
	w.bailey("run", main, "absent").exits(8).says("absent")
	w.bailey("run", main, "each", "text").exits(2).says("not JSON")
	w.bailey("run", main, "--fs=none").exits(2).says("put flags before")
	w.bailey("run", "absent.lex").exits(3)
	w.write("later.lex", "import \"std.kv\" as kv\nfn main() -> [fs_write, kv] Int {\n  let _ := kv.open(\"db\")\n  0\n}")
	why := w.bailey("run", asJSON, "later.lex").exits(8).says("kv.open", "not-implemented").fails(refused, "lex_refused")
	w.neverStarted(why.RunID)
	for _, text := range []string{`fn main() -> Int { "one" }`, "fn main(", "fn main() -> Str { \"\xff\" }"} {
		w.write("app/bad.lex", text)
		w.neverStarted(w.bailey("run", asJSON, "app/bad.lex").exits(2).says(`"file":"app/bad.lex"`).fails(invalid, "lex_invalid").RunID)
	}
}

func (w *world) neverStarted(run string) {
	w.t.Helper()
	if got := w.accepted(run); got["run.refused"] != 1 || got["box.starting"] != 0 {
		w.t.Fatalf("the chain holds %v", got)
	}
}

func TestALexProgramIsHeldToItsSizeAndMemory(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// Random text packs to a little under its own size, and one argument of a command holds 128 KiB.
	measures := func(padding, random int) []string {
		var text strings.Builder
		for text.Len() < random {
			text.WriteString(rand.Text())
		}
		w.write("large.lex", fmt.Sprintf("import \"std.str\" as str\nfn main() -> Int { str.len(%q) }", strings.Repeat("é", padding/2)+text.String()[:random]))
		return []string{"run", "large.lex"}
	}
	w.bailey(measures(180_000, 0)...).exits(0).prints("180000\n")
	w.bailey(measures(1_000_000, 170_000)...).exits(0).prints("1170000\n")
	w.bailey(measures(0, 300_000)...).exits(2).says("the compressed Lex program", "the limit is")

	needRoot(t)
	w.write("memory.lex", `import "std.str" as str
fn grow(text :: Str, times :: Int) -> Str { if times == 0 { text } else { grow(text + text, times - 1) } }
fn churn(times :: Int, size :: Int) -> Int { if times == 0 { size } else { churn(times - 1, str.len(grow("x", 22))) } }
fn hoard() -> Int { str.len(grow("x", 27)) }`)
	w.bailey("run", "--memory=48M", "memory.lex", "churn", "20", "0").exits(0).prints("4194304\n")
	w.bailey("run", "--memory=48M", "memory.lex", "hoard").exits(137).says("memory")
}
