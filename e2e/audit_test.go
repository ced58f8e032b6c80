package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestATamperedExportExits8(t *testing.T) {
	t.Parallel()
	w, elsewhere := newWorld(t), newWorld(t)
	w.box("exit 3").exits(3)
	log := w.bailey("audit", "export", "last").exits(0).stdout
	lines := slices.Collect(strings.Lines(log))
	verify := func(w *world, lines []string, flags ...string) result {
		w.write("log", strings.Join(lines, ""))
		return w.bailey(append([]string{"audit", "verify", "--log", "log"}, flags...)...)
	}
	key := strings.Fields(entries(t, log)[len(lines)-1].Seal)[0]
	w.bailey("doctor").says(key)
	verify(w, lines).exits(0).says("verified").omits("unauthenticated")
	verify(elsewhere, lines).exits(0).says("unauthenticated")
	verify(elsewhere, lines, "--key", key).exits(0).says("the seal is line").omits("unauthenticated")
	verify(elsewhere, lines, "--key", key, "--proof-key", key).exits(0)
	verify(elsewhere, lines, "--proof-key", strings.Repeat("0", 64), asJSON).exits(8).fails(refused, "wrong_key")
	bare, _, _ := strings.Cut(log, `,"proof":`)
	verify(elsewhere, []string{bare, "}"}, "--key", key).exits(0).says("no proof")
	verify(elsewhere, []string{bare, "}"}, "--proof-key", key, asJSON).exits(8).fails(refused, "no_proof")
	verify(elsewhere, lines[:len(lines)-1]).exits(8).says("incomplete")
	verify(elsewhere, lines, "--key", strings.Repeat("0", 64), asJSON).exits(8).fails(refused, "wrong_key")

	last := len(lines) - 1
	for name, tampered := range map[string][]string{
		"edited":        {strings.ReplaceAll(log, `"exit_code":3`, `"exit_code":0`)},
		"dropped":       slices.Concat(lines[:2], lines[3:]),
		"reordered":     slices.Concat(lines[:1], lines[2:3], lines[1:2], lines[3:]),
		"head cut":      lines[1:],
		"tail cut":      slices.Concat(lines[:last-1], lines[last:]),
		"seal cut":      lines[:last],
		"cut in a line": {log[:len(log)-20]},
		"emptied":       nil,
		"proof moved":   {strings.Replace(log, `"index":`, `"index":1`, 1)},
	} {
		if r := verify(elsewhere, tampered); r.state.ExitCode() != 8 {
			t.Errorf("%s: %s", name, r)
		}
	}
	elsewhere.bailey("audit", "verify", "--log", "absent").exits(3)
	elsewhere.sh("test ! -e " + elsewhere.home)
}

func TestTailFollowsTheChain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	run, release := w.held(boxed("echo ready; cat")...)
	run.printed("ready\n")
	w.bailey("audit", "verify", "last", asJSON).exits(8).fails(refused, "chain_incomplete")
	one, all := w.start(nil, "audit", "tail", "last"), w.start(nil, "audit", "tail", "--from-start")
	one.printed("box.starting")
	release()
	run.wait().exits(0)
	// The proof is no line of the chain.
	log, _, _ := strings.Cut(w.bailey("audit", "export", "last").stdout, `,"proof":`)
	log += "}\n"
	one.wait().exits(0).prints(log)
	all.printed(log)
}
