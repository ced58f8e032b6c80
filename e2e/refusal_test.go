package e2e

import (
	"strings"
	"testing"
	"unicode/utf16"
)

// lexOS is a manifest as lex-os writes it, and lexOSID the id that lex-os gives it.
const (
	lexOS = `{"goal": {"description": "g", "done_signal": null},
"grant": {"filesystem": "ReadWrite", "network": "None", "exec": "None"},
"budget": {"wall_clock_secs": 60, "max_commands": 5, "max_money_cents": 0, "max_api_calls": 0},
"isolation_floor": "Namespace"}`
	lexOSID = "50f6ded908b747e271564f1a5d1b68ad0fc083c082fcc99fe6a257be4e0928f8"
)

func TestAFloorThatTheHostLacksIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("vm.json", strings.Replace(lexOS, "Namespace", "MicroVm", 1))
	w.write("ns.json", lexOS)
	w.bailey("resolve", "--manifest", "vm.json", "--namespaces-only").exits(8).says("MicroVm", "only namespace")
	w.box("echo ran", "--manifest", "vm.json", "--namespaces-only").exits(8).prints("").says("MicroVm", "only namespace")
	w.bailey("resolve", "--manifest", "ns.json", "--namespaces-only", "--offline").exits(0).says("would run on namespace")

	id := w.box("echo ran", "--rung", "sel4", "--fs=none", "--exec=none", asJSON).exits(8).fails(refused, "rung_not_offered").RunID
	w.bailey("audit", "verify", id).exits(0)
	if events := w.accepted(id); events["run.refused"] != 1 || events["box.starting"] != 0 || events["run.ended"] != 1 {
		t.Fatalf("the chain holds %v", events)
	}
	w.write("net.yaml", "grant: {network: allowlist}\negress: [a.test]\n")
	w.box("true", "--manifest", "net.yaml", "--offline", asJSON).exits(8).fails(refused, "network_not_offered")
	w.write("net.yaml", "grant: {network: allowlist}\negress: []\n")
	w.box("true", "--manifest", "net.yaml").exits(0)
}

func TestFlagsOnlyNarrowAManifest(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("m.json", lexOS)
	w.box("echo ran", "--manifest", "m.json", "--timeout", "30s", "--fs", "read-only", "--rung", "namespace").exits(0).says("fs=read-only", "timeout=30s")
	for _, wider := range [][]string{{"--timeout", "61s"}, {"--fs", "full"}, {"--exec", "sandboxed"}, {"--mount-ro", "/usr"}} {
		w.box("true", append(wider, "--manifest", "m.json", asJSON)...).exits(8).fails(refused, "widens")
	}
	w.write("root.yaml", "grant: {exec: full}")
	w.box("true", "--manifest", "root.yaml", "--floor", "namespace", asJSON).exits(8).fails(refused, "widens")
	w.box("true", "--manifest", "root.yaml", "--timeout", "2h", asJSON).exits(8).fails(refused, "widens")
}

func TestACeilingBindsTheLocalDaemonToo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("mkdir allowed; echo in > allowed/f; echo out > secret; ln -s ../secret allowed/link")
	w.write(w.home+"/ceilings/local.yaml", "grant: {filesystem: ReadWrite, exec: Sandboxed}\nbudget: {wall_clock_secs: 90}\nmounts: ["+w.work+"/allowed]\n")
	w.box("cat "+w.work+"/allowed/f", "--mount-ro", "allowed/f").exits(0).prints("in\n").says("timeout=1m30s")
	for _, flags := range [][]string{{"--timeout", "2m"}, {"--simulated"}, {"--mount-ro", "secret"}, {"--mount-ro", "allowed/link"}} {
		w.box("true", append(flags, asJSON)...).exits(8).fails(refused, "over_ceiling")
	}
	w.box("true", "--tenant", "other", asJSON).exits(8).fails(refused, "unknown_tenant")
	w.write(w.home+"/ceilings/other.yaml", "grant: {filesystem: ReadWrite, exec: Sandboxed}\n")
	w.box("cat secret; echo x > f", "--tenant", "other", "--workspace", ".").exits(0).prints("out\n").says("1 file changed")
	w.bailey("ps").exits(0).omits("cat secret")
}

func TestManifestCommandsNeedNoDaemon(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(lexOS)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for _, saved := range []string{lexOS, "\ufeff" + strings.ReplaceAll(lexOS, "\n", "\r\n"), wide, strings.ReplaceAll(lexOS, "ReadWrite", "READ-WRITE")} {
		w.write("m.json", saved)
		w.bailey("manifest", "hash", "--manifest", "m.json", asJSON).exits(0).says(`"manifest_id":"`+lexOSID, `"command":"manifest.hash"`)
	}
	w.sh("bailey manifest sample > sample.json")
	w.bailey("manifest", "narrow", "--parent", "sample.json", "--child", "sample.json").exits(0)
	w.bailey("manifest", "narrow", "--parent", "m.json", "--child", "sample.json").exits(8).says("exec")
	w.write("typo.yaml", "grant:\n  filesytem: None\n")
	w.bailey("manifest", "hash", "--manifest", "typo.yaml").exits(2).says("typo.yaml", "line 2", "column 3", "filesystem")
	w.sh("test ! -e " + w.home)
	w.box("true", "--manifest", "sample.json").exits(0)
}

func TestBadCommandLines(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for line, want := range map[string]string{
		"run":                               "no command",
		"run --nope -- true":                "--nope",
		"run --timeout 5 -- true":           "not a duration",
		"run --timeout -1s -- true":         "not a duration",
		"run --memory 0 -- true":            "--memory",
		"run --fs allowlist -- true":        "--fs",
		"run --env NAME -- true":            "no value",
		"run --manifest absent -- true":     "absent",
		"run --result-file no/dir -- true":  "no/dir",
		"run --fs none --workspace . -- ls": "None",
		"rn":                                "run",
		"audit":                             "subcommand",
		"audit nope":                        "nope",
		"audit verify":                      "--log",
		"manifest hash":                     "manifest",
		"serve checker":                     "NATS server",
		"serve nobody":                      "nobody",
		"show":                              "1 arg",
		"gc --older-than soon":              "not a duration",
	} {
		r := w.bailey(append([]string{asJSON}, strings.Fields(line)...)...).exits(2).says(want)
		if e := parse[envelope[struct{}]](t, r.stdout); e.OK || e.Error.Code != invalid || e.Error.Hint == "" {
			t.Errorf("got %s", r)
		}
	}
}

func TestAMissingMountIsRefusedByName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	why := w.box("echo ran", "--mount-ro", w.work, "--mount-ro", "/no/such/path", asJSON).exits(8).says("/no/such/path").fails(refused, "mount_missing")
	if events := w.accepted(why.RunID); events["box.starting"] != 0 || events["effect.denied"] != 1 {
		t.Fatalf("the chain holds %v", events)
	}
}

// The block is real, and is made inside a user namespace of the test's own.
func TestBlockedUserNamespacesAreRefusedWithTheFix(t *testing.T) {
	t.Parallel()
	needProgram(t, "unshare")
	w := worldOf(t, ordinary())
	w.write("blocked.sh", `bailey run -- echo ran; echo status $?; bailey doctor; echo doctor $?; bailey demo 2>&1 | grep -c "hint:.*--simulated" | sed "s/^/demo hints /"; bailey run --simulated -- echo simulated; bailey down`)
	w.exec(nil, "unshare", "-Ur", "sh", "-c", "echo 1 > /proc/sys/user/max_user_namespaces && unshare -U --map-user=1000 --map-group=1000 sh blocked.sh").
		exits(0).says("status 8", "user namespaces", "hint:", "sysctl", "doctor 8", "demo hints 1", "simulated\n").omits("ran\n")
}
