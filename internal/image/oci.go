package image

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"hash"
	"io"
	"math"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/bailey-runtime/bailey/schemas/digest"
)

// store serves content by digest, as a registry and a layout do. Nothing from it is trusted.
type store interface {
	manifest(id digest.Digest) (io.ReadCloser, error)
	blob(id digest.Digest) (io.ReadCloser, error)
}

// document is an index or an image's manifest.
type document struct {
	Manifests []v1.Descriptor `json:"manifests"`
	Config    *v1.Descriptor  `json:"config"`
	Layers    []v1.Descriptor `json:"layers"`
}

func parseDocument(data []byte) (doc document, err error) {
	if len(data) > maxDocument {
		return doc, tooLarge("its manifest has over %d bytes", maxDocument)
	}
	if err := json.Unmarshal(data, &doc); err != nil {
		return doc, corrupt("its manifest cannot be read: %v", err)
	}
	if (doc.Config == nil) == (len(doc.Manifests) == 0) {
		return doc, corrupt("its manifest describes neither one image nor a list of them")
	}
	return doc, nil
}

// follow goes from a manifest, through any indexes, to the image for this host.
func follow(from store, data []byte) (packed, error) {
	const maxNesting = 4
	for range maxNesting {
		doc, err := parseDocument(data)
		if err != nil {
			return packed{}, err
		}
		if doc.Config != nil {
			return doc.image(from)
		}
		next, err := choose(doc.Manifests)
		if err != nil {
			return packed{}, err
		}
		if data, err = readDocument(from.manifest, next[0]); err != nil {
			return packed{}, err
		}
	}
	return packed{}, corrupt("its indexes are nested over %d deep", maxNesting)
}

// choose returns the entries of an index that may run here, which are at least one.
func choose(all []v1.Descriptor) (fit []v1.Descriptor, err error) {
	var others []string
	for _, d := range all {
		if p := d.Platform; p == nil || p.OS == "linux" && p.Architecture == architecture {
			fit = append(fit, d)
		} else if p.OS != "unknown" {
			others = append(others, p.String())
		}
	}
	if len(fit) == 0 {
		return nil, wrongPlatform(strings.Join(others, ", "))
	}
	// The lowest variant runs on every processor, and a stated platform is surer than none.
	rank := func(d v1.Descriptor) string {
		if d.Platform == nil {
			return "~"
		}
		return d.Platform.Variant
	}
	slices.SortStableFunc(fit, func(a, b v1.Descriptor) int { return strings.Compare(rank(a), rank(b)) })
	return fit, nil
}

func (doc document) image(from store) (p packed, err error) {
	for _, layer := range doc.Layers {
		if layer.Size < 0 {
			return p, corrupt("a layer has the size %d", layer.Size)
		}
		p.size += min(layer.Size, math.MaxInt64-p.size)
		p.layers = append(p.layers, func() (io.ReadCloser, error) { return openVerified(from.blob, layer) })
	}
	p.config, err = readDocument(from.blob, *doc.Config)
	return p, err
}

func readDocument(open func(digest.Digest) (io.ReadCloser, error), d v1.Descriptor) ([]byte, error) {
	if d.Size > maxDocument {
		return nil, tooLarge("its manifest or configuration has over %d bytes", maxDocument)
	}
	content, err := openVerified(open, d)
	if err != nil {
		return nil, damaged(err)
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	return data, damaged(err)
}

func digestOf(h v1.Hash) (digest.Digest, error) {
	id, err := digest.Parse(h.Hex)
	if err != nil || h.Algorithm != "sha256" {
		return id, corrupt("%.100q is not a SHA-256 digest", h)
	}
	return id, nil
}

func openVerified(open func(digest.Digest) (io.ReadCloser, error), d v1.Descriptor) (io.ReadCloser, error) {
	id, err := digestOf(d.Digest)
	if err != nil {
		return nil, err
	}
	content, err := open(id)
	if err != nil {
		return nil, err
	}
	return &verified{ReadCloser: content, want: id, left: d.Size, sum: sha256.New()}, nil
}

// verified ends with an error unless its content has the size and the digest that were promised.
type verified struct {
	io.ReadCloser
	want digest.Digest
	left int64
	sum  hash.Hash
}

func (v *verified) Read(p []byte) (int, error) {
	n, err := v.ReadCloser.Read(p)
	v.sum.Write(p[:n])
	v.left -= int64(n)
	if v.left < 0 || errors.Is(err, io.EOF) && (v.left > 0 || digest.Digest(v.sum.Sum(nil)) != v.want) {
		return 0, corrupt("sha256:%s does not match its digest or its size", v.want)
	}
	return n, err
}
