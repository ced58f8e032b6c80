package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// No run here makes a request, so none needs a network of its own.

const typedKey = "made-up-key-for-the-cli"

func (w *world) setSecret(value string, args ...string) result {
	w.t.Helper()
	return w.exec(strings.NewReader(value), "bailey", append([]string{"secret", "set"}, args...)...)
}

func (w *world) loans() []string {
	paths, _ := filepath.Glob(w.home + "/secrets/lent/*/*/*")
	return paths
}

func TestSecretCommandsNeedNoDaemonAndShowNoValue(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.bailey("secret", "list", asJSON).exits(0).says(`"secrets":[]`)
	w.setSecret("\ufeff"+typedKey+"\r\n", "OPENAI_API_KEY", asJSON).exits(0).says(`"hosts":["api.openai.com"],"metered":true`).omits(typedKey)
	w.setSecret(typedKey, "MINE", "--host", "a.test", "--host", "b.test:8443").exits(0).prints("stored MINE for a.test, b.test:8443\n")
	w.setSecret(typedKey, "MINE", asJSON).exits(2).fails(invalid, "bad_usage")
	w.setSecret(strings.Repeat("k", 8192)+strings.Repeat("\n", 99)+"more", "MINE", "--host", "c.test").exits(2).says("8 KiB")
	w.setSecret("", "MINE", "--host", "c.test", asJSON).exits(2).fails(invalid, "bad_secret")
	w.setSecret("", "MINE", typedKey).exits(2).says("stdin").omits(typedKey)
	w.setSecret("", "MINE="+typedKey).exits(2).says("stdin").omits(typedKey)
	w.bailey("secret", "list").exits(0).says("MINE", "a.test, b.test:8443", "OPENAI_API_KEY").omits(typedKey, "c.test")
	w.bailey("secret", "list", asJSON).exits(0).says("MINE").omits(typedKey)
	w.bailey("secret", "list", "--tenant", "other").exits(0).omits("MINE")
	w.bailey("secret", "list", "--server", "nats://server.invalid", asJSON).exits(2).fails(invalid, "not_local")
	w.bailey("__complete", "run", "--secret", "").says("MINE", "GH_TOKEN")
	w.bailey("__complete", "run", "--preset", "").says("claude-code")
	w.bailey("secret", "rm", "MINE").exits(0)
	w.bailey("secret", "rm", "MINE", asJSON).exits(3).fails("NOT_FOUND", "secret_missing")
	w.box("true", "--secret", "MINE").exits(8).says("bailey secret set MINE --host HOST")
	if _, err := os.Stat(w.home + "/daemon.lock"); err == nil {
		t.Error("a daemon was started")
	}
}

func TestATypedSecretIsNotEchoed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer keyboard.Close()
	must(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	// Longer than a terminal's own line buffer.
	long := strings.Repeat(typedKey, 300)
	for typed, status := range map[string]int{long + "\r": 0, typedKey + "\x03": 2} {
		p := w.start(terminal, "secret", "set", "GH_TOKEN")
		p.printed("not shown")
		_, err = io.WriteString(keyboard, typed)
		must(t, err)
		p.wait().exits(status).omits(typedKey)
		if modes, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS); err != nil || modes.Lflag&unix.ECHO == 0 {
			t.Errorf("the echo was left off: %v", err)
		}
	}
	terminal.Close()
	if shown, _ := io.ReadAll(keyboard); len(shown) > 0 {
		t.Errorf("the terminal showed %.80q", shown)
	}
	w.sh("cat " + w.home + "/secrets/stored/local/GH_TOKEN.json").says(`"` + long + `"`)
}

func TestARequestThatHoldsItsSecretIsNeverPublished(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "ANTHROPIC_API_KEY="+typedKey)
	w.setSecret("another-"+typedKey[:12], "STORED", "--host", "a.test").exits(0)
	w.write("goal.yaml", "{grant: {network: Allowlist}, secrets: [ANTHROPIC_API_KEY], goal: use "+typedKey+"}")
	for _, args := range [][]string{
		boxed("echo "+typedKey, "--secret=ANTHROPIC_API_KEY"),
		boxed("true", "--secret=ANTHROPIC_API_KEY", "--env=TOKEN=Bearer "+typedKey),
		boxed("true", "--secret=ANTHROPIC_API_KEY", "--env=ANTHROPIC_API_KEY=x"),
		boxed("echo another-"+typedKey[:12], "--secret=STORED"),
		boxed("true", "--manifest=goal.yaml"),
	} {
		r := w.bailey(append([]string{asJSON}, args...)...).exits(2)
		r.fails(invalid, "secret_on_record")
		r.omits(typedKey[:12])
	}
	w.bailey("show", "last").exits(3)
	if loans := w.loans(); loans != nil {
		t.Errorf("lent: %v", loans)
	}
}

func TestALoanIsRepeatedByFromAndTakenBackOnARefusal(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "ANTHROPIC_API_KEY="+typedKey)
	const seen = "bailey-placeholder-ANTHROPIC_API_KEY-key mine\n"
	w.box(`echo $ANTHROPIC_API_KEY $IS_SANDBOX`, "--preset=claude-code", "--env=IS_SANDBOX=mine", "--max-money=1").exits(0).prints(seen)
	w.bailey("run", "--from=last", "--max-money=2").exits(0).prints(seen)
	w.box("true", "--from=last").exits(0).says("this run has no network")
	eventually(t, "the loans are gone", func() bool { return w.loans() == nil })

	w.box("true", "--secret=ANTHROPIC_API_KEY", "--tenant=unknown").exits(8).says("no ceiling")
	// Too large to publish, which is found only after the loan.
	w.bailey(append([]string{"run", "--secret=ANTHROPIC_API_KEY", "--", "true"}, strings.Fields(strings.Repeat(strings.Repeat("<", 30000)+" ", 20))...)...).
		exits(2).says("the request is")
	if loans := w.loans(); loans != nil {
		t.Errorf("still lent: %v", loans)
	}
}

func TestARunSaysWhichKeyItUsesAndWhatTheCapMisses(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "OPENAI_API_KEY="+typedKey, "GH_TOKEN="+typedKey)
	w.setSecret("stored-"+typedKey, "OPENAI_API_KEY").exits(0)
	w.setSecret(typedKey, "SEARCH_KEY", "--host", "search.test").exits(0)
	w.box("true", "--secret=OPENAI_API_KEY", "--secret=SEARCH_KEY", "--secret=GH_TOKEN", "--max-money=1").exits(0).
		says("using the stored OPENAI_API_KEY", "does not cover what SEARCH_KEY spends at search.test").omits("what GH_TOKEN", "what OPENAI_API_KEY")
	w.box("true", "--secret=SEARCH_KEY", "--http=GET search.test=0.01", "--max-money=1").exits(0).omits("does not cover")
	w.box("true", "--env=GH_TOKEN="+typedKey).exits(0).says("--secret GH_TOKEN would keep it out")
}

func TestNoMountOrWorkspaceBringsTheStoreIntoABox(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.setSecret(typedKey, "GH_TOKEN").exits(0)
	w.write("../note", "made-up-note")
	w.box("grep -rh made-up- .", "--workspace", w.dir).says("made-up-note").omits(typedKey)
	for _, path := range []string{w.dir, w.home + "/secrets"} {
		w.box("grep -rh made-up- "+path, "--mount-ro", path).omits(typedKey)
	}
}

func TestASampleOfTheFlagsRunsAsAManifest(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("bailey manifest sample --preset claude-code --preset npm --max-money 2.50 > agent.json").says("IS_SANDBOX=1")
	w.box("true", "--manifest=agent.json").exits(8).says("export ANTHROPIC_API_KEY")
	w.env = append(w.env, "ANTHROPIC_API_KEY="+typedKey)
	w.box("echo $ANTHROPIC_API_KEY $IS_SANDBOX", "--manifest=agent.json", "--preset=claude-code").exits(0).prints("bailey-placeholder-ANTHROPIC_API_KEY-key 1\n")
	w.bailey("preset", "list").exits(0).says("npm", "claude-code")
	w.bailey("preset", "show", "github", asJSON).exits(0).says("git-upload-pack")
}
