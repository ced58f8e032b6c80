package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/bailey-runtime/bailey/client"
	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/schemas/host"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

// describeLimits is what a run's box is really held to.
func describeLimits(m manifest.Manifest, rung manifest.Rung, limits host.Limits) string {
	clock := "timeout=" + span(m.Budget.WallClock())
	if rung == manifest.RungProcess {
		return clock + " and no other limit"
	}
	parts := []string{m.Grant.String(), clock}
	r, by := limits.Resources, limits.By
	for _, limit := range []struct {
		name, value string
		by          host.Enforcement
	}{
		{"memory", r.Memory.String(), by.Memory},
		{"cpus", r.CPUs.String(), by.CPUs},
		{"pids", fmt.Sprint(r.Pids), by.Pids},
		{"disk", r.Disk.String(), by.Disk},
	} {
		switch limit.by.Method {
		case "":
			limit.value = "unlimited"
		case host.Polled:
			limit.value += "(polled)"
		default:
		}
		parts = append(parts, limit.name+"="+limit.value)
	}
	for _, mount := range m.Mounts {
		parts = append(parts, "mount-ro="+printable.Shell(string(mount)))
	}
	return strings.Join(append(parts, describeEdge(m)...), " ")
}

// describeImage ends a run's first line.
func describeImage(s client.Status) string {
	if s.Image == "" {
		return ""
	}
	return " image=" + printable.Shell(string(s.Run.Request.Image()))
}

// describeState is one word for where a run stands.
func describeState(s client.Status) string {
	switch {
	case s.Refused:
		return "refused"
	case s.Ended():
		return string(s.Outcome)
	default:
		return string(s.Phase)
	}
}

func describeOutcome(s client.Status) string {
	text := describeState(s)
	if s.ExitCode != nil {
		text += fmt.Sprintf(" (exit %d)", *s.ExitCode)
	}
	if !s.StartedAt.IsZero() {
		text += " after " + span(elapsed(s))
	}
	if s.Reprovisions > 0 {
		text += " and " + plural(s.Reprovisions, "rebuild", "rebuilds")
	}
	if s.Rung != "" && !s.SecurityBoundary {
		text += ", with NO security boundary"
	}
	return text
}

func describeChanges(s client.Status, changes client.Changes, err error) string {
	if err != nil {
		return "its files cannot be read: " + err.Error()
	}
	return describeChanged(s, uint64(len(changes.Files)), changes.RefsMoved, "")
}

func describeChanged(s client.Status, files uint64, refsMoved bool, stat string) string {
	text := "no files changed"
	if files > 0 {
		text = plural(files, "file", "files") + " changed" + stat
	}
	if exit := s.Run.Exit; exit != nil && exit.Unsaved != nil {
		text = "some changes were LOST, and in what was saved " + text
	}
	if refsMoved {
		text += ", and Git's branches moved"
	}
	if files > 0 || refsMoved {
		text += fmt.Sprintf(" (bailey diff %.8s, bailey apply %.8[1]s)", s.RunID)
	}
	return text
}

func describeAudit(s client.Status) string {
	entries := plural(s.AuditEntries, "entry", "entries")
	switch {
	case s.AuditAuthenticated:
		return "audit verified (" + entries + ")"
	case s.AuditVerified:
		return "audit verified but unauthenticated (" + entries + "; pin the auditor with --key)"
	default:
		return "audit not yet sealed (" + entries + ")"
	}
}

func commandLine(s client.Status) string {
	return printable.Clip(printable.Line(describeProgram(s)), 60)
}

// describeProgram cannot be mimicked by a command, whose brackets would be quoted.
func describeProgram(s client.Status) string {
	if s.Idle {
		return "(idle)"
	}
	return printable.Shell(s.Command...)
}

func elapsed(s client.Status) time.Duration {
	if s.EndedAt.IsZero() {
		return time.Since(s.StartedAt)
	}
	return s.EndedAt.Sub(s.StartedAt)
}

func span(d time.Duration) string { return printable.Span(d) }
