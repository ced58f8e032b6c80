package pure

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bailey-runtime/bailey/internal/printable"
	"github.com/bailey-runtime/bailey/internal/tree"
	"github.com/bailey-runtime/bailey/schemas/digest"
	"github.com/bailey-runtime/bailey/schemas/grant"
	"github.com/bailey-runtime/bailey/schemas/manifest"
	"github.com/bailey-runtime/bailey/schemas/problem"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/box"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/head"
	"github.com/bailey-runtime/bailey/services/perimeter/internal/hostbox"
)

const (
	// Built is the name of the file that a build makes.
	Built = "built"
	// maxProduct bounds one build's file, and maxRemembered all that are kept.
	maxProduct    = 32 << 20
	maxRemembered = 64 << 20
	maxComplaint  = 1500
	// compilerPids is the least that a compiler is given, however few the tool may have.
	compilerPids = 64
)

// product is a capsule that holds the one file Built.
type product struct {
	key   string
	id    digest.Digest
	blobs *tree.Memory
	size  int
}

// builds remembers the latest products, newest last.
type builds struct {
	mu     sync.Mutex
	latest []product
}

func (b *builds) find(key string) (found product, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	at := slices.IndexFunc(b.latest, func(p product) bool { return p.key == key })
	if at >= 0 {
		found = b.latest[at]
		b.latest = append(slices.Delete(b.latest, at, at+1), found)
	}
	return found, at >= 0
}

func (b *builds) keep(p product) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.latest = append(b.latest, p)
	for at, total := len(b.latest)-1, 0; at >= 0; at-- {
		if total += b.latest[at].size; total > maxRemembered {
			b.latest = slices.Delete(b.latest, 0, at+1)
			break
		}
	}
}

// build compiles on the rung, and in the root, that the tool would run on, since a compiler can be attacked too.
func (c *Caller) build(ctx context.Context, target Target, spec box.Spec) (product, error) {
	key := fmt.Sprintf("%q %s %q %q", target.Identity, spec.Capsule, spec.Argv[0], hostbox.ImageDir(spec))
	if known, ok := c.builds.find(key); ok {
		return known, nil
	}
	script, err := scriptFor(target)
	if err != nil {
		return product{}, err
	}
	compiler := box.Spec{
		Grant: grant.Grant{Exec: grant.ExecSandboxed}, Resources: spec.Resources, Root: spec.Root, Mounts: target.Mounts,
		Capsule: spec.Capsule, Blobs: spec.Blobs, Argv: []string{"/bin/sh", "-euc", script},
		Env: append([]string{"LC_ALL=C", "TOOL=" + spec.Argv[0], fmt.Sprint("LIMIT=", Limit), fmt.Sprintf("GREETING=%q", greeting)}, target.Env...),
	}
	if pids := &compiler.Resources.Pids; *pids != 0 {
		*pids = max(*pids, compilerPids)
	}
	file, complaint := &head.Buffer{Limit: maxProduct}, &head.Buffer{Limit: maxComplaint}
	b, err := c.Rung.Start(ctx, compiler, box.Ports{Stdout: file, Stderr: complaint})
	if err != nil {
		return product{}, err
	}
	keep := context.AfterFunc(ctx, b.Kill)
	end := b.Wait()
	keep()
	if err := errors.Join(context.Cause(ctx), b.Destroy()); err != nil {
		return product{}, err
	}
	if err := judgeBuild(spec.Argv[0], end, file, complaint); err != nil {
		return product{}, err
	}
	p := product{key: key, blobs: new(tree.Memory), size: len(file.Data)}
	if p.id, err = Capsule(ctx, p.blobs, Built, file.Data); err == nil {
		c.builds.keep(p)
	}
	return p, err
}

func judgeBuild(tool string, end box.End, file, complaint *head.Buffer) error {
	why, fix := string(complaint.Data), "mend the tool, which must define bailey_tool and need no library, and pack and sign it again"
	switch {
	case end.Kind == box.Died:
		return end.Problem
	case end.Kind == box.NotStarted, end.Status == 127:
		why, fix = "the box's root lacks a shell or a C compiler. "+why, "give the tool an image that has gcc; without one it has its caller's image, or else the host's programs"
	case end.Problem != nil:
		why, fix = end.Problem.Message, end.Problem.Hint
	case file.Cut:
		why = "the result is over " + manifest.Bytes(maxProduct).String()
	case end.Kind == box.Exited && end.Status == 0 && len(file.Data) > 0:
		return nil
	}
	return problem.Refused(ReasonBuildFailed, "%.200q could not be built: %s", tool, printable.Line(strings.Join(strings.Fields(why), " "))).Fix("%s", fix)
}

// scriptFor writes out the sources, runs the target's script, and prints its product and nothing else.
func scriptFor(target Target) (string, error) {
	var script strings.Builder
	for _, set := range []fs.FS{sources, target.Sources} {
		if set == nil {
			continue
		}
		names, _ := fs.Glob(set, "c/*") // The pattern is well formed.
		for _, name := range names {
			text, err := fs.ReadFile(set, name)
			if err != nil {
				return "", err
			}
			fmt.Fprintf(&script, "cat > %s <<'END-OF-SOURCE'\n%sEND-OF-SOURCE\n", path.Base(name), text)
		}
	}
	fmt.Fprintf(&script, ". ./prelude.sh\n. ./%s >&2\ncat %s\n", target.Script, Built)
	return script.String(), nil
}

// Capsule stores a tree of one executable file.
func Capsule(ctx context.Context, sink tree.Sink, name string, data []byte) (digest.Digest, error) {
	content, err := tree.Write(ctx, sink, bytes.NewReader(data))
	if err != nil {
		return digest.Digest{}, err
	}
	summary, err := tree.Assemble(ctx, sink, map[string]tree.Entry{name: {Kind: tree.File, Mode: 0o755, Content: content}})
	return summary.ID, err
}
